package integration

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// registerDescendant returns an orchestration that runs access in a descendant at the depth that its input gives.
func registerDescendant(
	h *testbed.Harness, access func(*perdure.Context) (int, error),
) perdure.Orchestration[int, int] {
	descendant := perdure.NewOrchestration[int, int]("descendant")
	perdure.HandleOrchestration(h.App, descendant, func(ctx *perdure.Context, depth int) (int, error) {
		if depth > 1 {
			return descendant.Call(ctx, depth-1)
		}
		return access(ctx)
	})
	return descendant
}

func depositForBob(ctx *perdure.Context) (int, error) { return Deposit.Call(ctx, bob, 1) }

func TestDescendantThatNeedsItsAncestorsLockFails(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		for _, access := range []func(*perdure.Context) (int, error){
			depositForBob,
			func(ctx *perdure.Context) (int, error) { return 0, ignoreValue(ctx.Lock(alice, bob)) },
			func(ctx *perdure.Context) (int, error) {
				return 0, ctx.Atomically(func() error { return nil }, alice, bob)
			},
		} {
			h.App = newApp()
			descendant := registerDescendant(h, access)
			parent := h.RegisterOrchestration("parent", func(ctx *perdure.Context, depth int) (int, error) {
				if _, err := ctx.Lock(bob); err != nil {
					return 0, err
				}
				return descendant.Call(ctx, depth)
			})
			h.Deploy()
			for _, depth := range []int{1, 3} {
				run := h.StartRun(parent, depth)
				h.WaitForResult(run).AssertErrorIs(h, perdure.ErrDeadlock, run.ID(), bob.ID())
				h.Call(Deposit, alice, 0).AssertValue(h, 0)
				h.Call(Deposit, bob, 0).AssertValue(h, 0)
			}
		}
	})
}

func TestQueuedCallFailsOnceTheHolderWaitsForTheChild(t *testing.T) {
	simulateCases(t, cacheModes, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		descendant := registerDescendant(h, depositForBob)
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, ctx.Atomically(func() error {
				child := descendant.Start(ctx, 1)
				pauseForMessage(ctx)
				return ignoreValue(child.Get())
			}, bob)
		}, cacheMode)
		testbed.AdvanceTime(time.Minute)
		h.Fixture.Restart()
		raiseMessage(h, run.ID(), "go")
		h.WaitForResult(run).AssertErrorIs(h, perdure.ErrDeadlock, run.ID())
		h.Call(Deposit, bob, 0).AssertValue(h, 0)
	})
}

func TestChildThatIsNotAwaitedWaitsForTheLock(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		descendant := registerDescendant(h, depositForBob)
		h.RunMain(func(ctx *perdure.Context) (int, error) {
			unlock, err := ctx.Lock(bob)
			if err != nil {
				return 0, err
			}
			child := descendant.Start(ctx, 2)
			_, _ = Echo.Call(ctx, "awaited sibling")
			ctx.Sleep(time.Hour)
			_, _ = Deposit.Call(ctx, bob, 10)
			unlock()
			return child.Get()
		}).AssertValue(h, 11)
	})
}

func TestGrandchildThatIsNotAwaitedWaitsForTheLock(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		descendant := registerDescendant(h, depositForBob)
		child := h.RegisterOrchestration("child", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
			descendant.Start(ctx, 1, perdure.ID("grandchild"))
			ctx.Sleep(time.Second)
			return perdure.None{}, nil
		})
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			if _, err := ctx.Lock(bob); err != nil {
				return perdure.None{}, err
			}
			return child.Call(ctx, perdure.None{})
		}).Must(h)
		h.WaitForResult(descendant.Run(h.Client, "grandchild")).AssertValue(h, 1)
	})
}
