package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOldRunsFinishOnOldVersionWhileNewRunsUseNewVersion(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		old := h.RegisterOrchestration("greet", func(ctx *perdure.Context, _ perdure.None) (string, error) {
			return "old " + pauseForMessage(ctx), nil
		})
		h.Deploy()
		early := h.StartRun(old, perdure.None{})
		waitUntilPaused(h, early.ID())

		h.App = newApp()
		current := h.RegisterOrchestration("greet", func(ctx *perdure.Context, _ perdure.None) (string, error) {
			n, err := Double.Call(ctx, 1)
			return fmt.Sprint("new ", n), err
		}, perdure.Version("2"))
		testbed.StartWorker(h, h.Client, h.App)
		late := h.StartRun(current, perdure.None{})
		raiseMessage(h, early.ID(), "friend")

		h.WaitForResult(early).AssertValue(h, "old friend")
		h.WaitForResult(late).AssertValue(h, "new 2")
		testbed.AssertEqual(h, h.GetInstance(late.ID()).Version, "2")
	})
}

func TestContinueAsNewMovesARunToAnotherVersion(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		second := h.RegisterOrchestration("loop", func(_ *perdure.Context, n int) (int, error) { return n + 1, nil },
			perdure.Version("2"))
		first := h.RegisterOrchestration("loop", second.ContinueAsNew, perdure.Version("1"))
		h.Deploy()
		run := h.StartRun(first, 1)
		h.WaitForResult(run).AssertValue(h, 2)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Version, "2")
	})
}

func TestCallReachesRequestedActivityVersion(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		triple := h.RegisterActivity("double", func(_ context.Context, n int) (int, error) { return 3 * n, nil },
			perdure.Version("3"))
		h.RunMain(func(ctx *perdure.Context) ([]int, error) {
			return perdure.All(Double.Start(ctx, 1), triple.Start(ctx, 1))
		}).AssertValue(h, []int{2, 3})
	})
}

func TestAliasesKeepRunsWorkingAfterRename(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		code := func(
			a perdure.Activity[int, int], op perdure.Op[Account, int, int],
		) func(*perdure.Context, perdure.None) ([]int, error) {
			return func(ctx *perdure.Context, _ perdure.None) ([]int, error) {
				before, completed := a.Start(ctx, 1), op.Start(ctx, alice, 1)
				ctx.Any(completed)
				pauseForMessage(ctx)
				return perdure.All(before, completed, a.Start(ctx, 2), op.Start(ctx, alice, 1))
			}
		}
		// Nothing serves this activity before the rename, so its call is still queued under the old name.
		old := h.RegisterOrchestration("old", code(perdure.NewActivity[int, int]("twice"), Deposit))
		h.Deploy()
		run := h.StartRun(old, perdure.None{})
		waitUntilPaused(h, run.ID())

		h.App = perdure.NewApp()
		credit := perdure.NewOp[int, int](perdure.NewEntity[Account]("account"), "credit", perdure.Alias("deposit"))
		perdure.HandleOp(h.App, credit, (*Account).Deposit)
		scale := h.RegisterActivity("scale", func(_ context.Context, n int) (int, error) { return 2 * n, nil },
			perdure.Alias("twice"))
		h.RegisterOrchestration("new", code(scale, credit), perdure.Alias("old"))
		h.Deploy()
		raiseMessage(h, run.ID(), "go")
		h.WaitForResult(run).AssertValue(h, []int{2, 1, 4, 2})
	})
}
