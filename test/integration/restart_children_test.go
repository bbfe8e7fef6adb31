package integration

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// registerCountingChild returns an orchestration whose result counts the runs of it.
func registerCountingChild(h *testbed.Harness) perdure.Orchestration[perdure.None, int] {
	var runCount atomic.Int32
	count := h.RegisterActivity("count", func(context.Context, perdure.None) (int, error) {
		return int(runCount.Add(1)), nil
	})
	return h.RegisterOrchestration("counting", func(ctx *perdure.Context, _ perdure.None) (int, error) {
		return count.Call(ctx, perdure.None{})
	})
}

func TestRestartRunsNestedChildrenWithFixedIDsAgain(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		counting := registerCountingChild(h)
		middle := h.RegisterOrchestration("middle", func(ctx *perdure.Context, _ perdure.None) (int, error) {
			return counting.Call(ctx, perdure.None{}, perdure.ID("grandchild"))
		})
		run := h.StartMain(func(ctx *perdure.Context) (int, error) {
			return middle.Call(ctx, perdure.None{}, perdure.ID("child"))
		})
		for expected := 1; expected <= 3; expected++ {
			h.WaitForResult(run).AssertValue(h, expected)
			h.Must(h.Client.Restart(h.Ctx, run.ID()))
		}
		h.WaitForResult(run).AssertValue(h, 4)
		testbed.NewResult(h.Client.Purge(h.Ctx, run.ID(), perdure.Recursive())).AssertValue(h, 3)
	})
}

func TestRestartReplacesLiveChildrenWithFixedIDs(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		middle := h.RegisterOrchestration("middle", func(ctx *perdure.Context, _ perdure.None) (string, error) {
			return AwaitMessage.Call(ctx, perdure.None{}, perdure.ID("grandchild"))
		})
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			return middle.Call(ctx, perdure.None{}, perdure.ID("child"))
		})
		for range 2 {
			testbed.AdvanceTime(time.Minute)
			h.Must(h.Client.Terminate(h.Ctx, run.ID(), ""))
			h.Must(h.Client.Restart(h.Ctx, run.ID()))
		}
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, time.Since(h.GetInstance("grandchild").Created), time.Minute)
		raiseMessage(h, "grandchild", "new")
		h.WaitForResult(run).AssertValue(h, "new")
	})
}

func TestRestartAndRewindReplaceNoUnrelatedRun(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			return Echo.Call(ctx, "child", perdure.ID("shared"))
		})
		h.WaitForResult(run).AssertValue(h, "child")
		unrelated := h.StartRun(Echo, "unrelated", perdure.ID("shared"), perdure.Replace())
		h.WaitForResult(unrelated).AssertValue(h, "unrelated")

		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertErrorIs(h, perdure.ErrExists)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		h.WaitForResult(run).AssertErrorIs(h, perdure.ErrExists)
		h.WaitForResult(unrelated).AssertValue(h, "unrelated")

		testbed.NewResult(h.Client.Purge(h.Ctx, "shared")).AssertValue(h, 1)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		h.WaitForResult(run).AssertValue(h, "child")
	})
}

func TestRestartDoesNotLetOneRunUseAChildIDTwice(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			first, _ := Echo.Call(ctx, "first", perdure.ID("child"))
			_, err := Echo.Call(ctx, "second", perdure.ID("child"))
			return fmt.Sprint(first, " ", err != nil), nil
		})
		h.WaitForResult(run).AssertValue(h, "first true")
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertValue(h, "first true")
	})
}

func TestRestartRunsTheChildrenOfAContinuedChildAgain(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		counting := registerCountingChild(h)
		pager := perdure.NewOrchestration[int, int]("pager")
		perdure.HandleOrchestration(h.App, pager, func(ctx *perdure.Context, page int) (int, error) {
			count, err := counting.Call(ctx, perdure.None{}, perdure.ID(fmt.Sprint("page", page)))
			if err != nil || page == 2 {
				return count, err
			}
			return pager.ContinueAsNew(ctx, page+1)
		})
		run := h.StartMain(func(ctx *perdure.Context) (int, error) { return pager.Call(ctx, 1, perdure.ID("pager")) })
		h.WaitForResult(run).AssertValue(h, 2)
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertValue(h, 4)
	})
}

func TestRestartRunsTheFixedChildOfAGeneratedChildAgain(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		counting := registerCountingChild(h)
		middle := h.RegisterOrchestration("middle", func(ctx *perdure.Context, _ perdure.None) (int, error) {
			return counting.Call(ctx, perdure.None{}, perdure.ID("grandchild"))
		})
		run := h.StartMain(func(ctx *perdure.Context) (int, error) { return middle.Call(ctx, perdure.None{}) })
		h.WaitForResult(run).AssertValue(h, 1)
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertValue(h, 2)
	})
}

func TestRestartRunsAChildAgainThatWasRestartedByItself(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		counting := registerCountingChild(h)
		run := h.StartMain(func(ctx *perdure.Context) (int, error) {
			return counting.Call(ctx, perdure.None{}, perdure.ID("child"))
		})
		h.WaitForResult(run).AssertValue(h, 1)
		h.Must(h.Client.Restart(h.Ctx, "child"))
		h.WaitForResult(counting.Run(h.Client, "child")).AssertValue(h, 2)
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertValue(h, 3)
	})
}
