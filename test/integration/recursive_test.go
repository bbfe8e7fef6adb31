package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// checkRecursiveCalls terminates and then purges rootID, and expects each to reach the live runs in descendantIDs.
func checkRecursiveCalls(h *testbed.Harness, rootID string, descendantIDs []string, expectedPurgeCount int) {
	h.Helper()
	for _, id := range descendantIDs {
		h.WaitForStatus(id, perdure.Running)
	}
	h.Must(h.Client.Terminate(h.Ctx, rootID, "", perdure.Recursive()))
	for _, id := range descendantIDs {
		h.WaitForStatus(id, perdure.Terminated)
	}
	testbed.NewResult(h.Client.Purge(h.Ctx, rootID, perdure.Recursive())).AssertValue(h, expectedPurgeCount)
}

func TestRecursiveCallsReachChildrenOfFailedAndContinuedRuns(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		middle := h.RegisterOrchestration("middle", func(ctx *perdure.Context, id string) (perdure.None, error) {
			AwaitMessage.Start(ctx, perdure.None{}, perdure.ID(id))
			return perdure.None{}, nil
		})
		root := perdure.NewOrchestration[int, perdure.None]("root")
		perdure.HandleOrchestration(h.App, root, func(ctx *perdure.Context, index int) (perdure.None, error) {
			_, _ = middle.Call(ctx, fmt.Sprint("grandchild", index))
			if AwaitMessage.Start(ctx, perdure.None{}, perdure.ID(fmt.Sprint("child", index))); index < 2 {
				return root.ContinueAsNew(ctx, index+1)
			}
			return perdure.None{}, ErrInjected
		})
		h.Deploy()
		run := h.StartRun(root, 0)
		h.WaitForResult(run).AssertErrorIs(h, ErrInjected)
		checkRecursiveCalls(h, run.ID(), []string{
			"child0", "child1", "child2", "grandchild0", "grandchild1", "grandchild2",
		}, 10)
		testbed.AssertEqual(h, len(listIDs(h, perdure.InstanceFilter{})), 0)
	})
}

func TestRecursiveCallsReachChildrenFromBeforeARestartOrARetry(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		middle := h.RegisterOrchestration("middle", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
			AwaitMessage.Start(ctx, perdure.None{})
			return perdure.None{}, ErrInjected
		}, perdure.Retry(perdure.RetryPolicy{Attempts: 2}))
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) { return middle.Call(ctx, perdure.None{}) })
		h.WaitForResult(run).AssertErrorIs(h, ErrInjected)
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertErrorIs(h, ErrInjected)
		h.Fixture.Restart()
		testbed.AdvanceTime(time.Minute)
		liveIDs := listIDs(h, perdure.InstanceFilter{Statuses: []perdure.Status{perdure.Running}})
		testbed.AssertEqual(h, len(liveIDs), 4)
		checkRecursiveCalls(h, run.ID(), liveIDs, 7)
	})
}

func TestRecursiveCallsSkipAnUnrelatedRunWithAChildsID(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		root := perdure.NewOrchestration[bool, perdure.None]("root")
		perdure.HandleOrchestration(h.App, root, func(ctx *perdure.Context, isContinued bool) (perdure.None, error) {
			if isContinued {
				return perdure.None{}, nil
			}
			_, _ = Echo.Call(ctx, "a", perdure.ID("reused"))
			return root.ContinueAsNew(ctx, true)
		})
		h.Deploy()
		run := h.StartRun(root, false)
		h.WaitForResult(run).Must(h)
		unrelated := h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("reused"), perdure.Replace())
		h.Must(h.Client.Terminate(h.Ctx, run.ID(), "", perdure.Recursive()))
		raiseMessage(h, "reused", "alive")
		h.WaitForResult(unrelated).AssertValue(h, "alive")
		testbed.NewResult(h.Client.Purge(h.Ctx, run.ID(), perdure.Recursive())).AssertValue(h, 1)
	})
}

func TestEarlierChildrenListDropsPurgedChildrenAndKeepsLiveOnes(t *testing.T) {
	simulateWithStore(t, func(h *testbed.Harness, counted *countingStore) {
		const executionCount = 200
		root := perdure.NewOrchestration[int, perdure.None]("root")
		perdure.HandleOrchestration(h.App, root, func(ctx *perdure.Context, index int) (perdure.None, error) {
			if index == executionCount {
				return perdure.None{}, nil
			}
			if index%50 == 0 {
				AwaitMessage.Start(ctx, perdure.None{}, perdure.ID(fmt.Sprint("live", index)))
			}
			Echo.Start(ctx, "a", perdure.ID(fmt.Sprint("finished", index)))
			ctx.Sleep(time.Minute)
			return root.ContinueAsNew(ctx, index+1)
		})
		h.Deploy()
		run := h.StartRun(root, 0)
		testbed.AdvanceTime(time.Second)
		for index := range executionCount {
			testbed.NewResult(h.Client.Purge(h.Ctx, fmt.Sprint("finished", index))).AssertValue(h, 1)
			testbed.AdvanceTime(time.Minute)
		}
		if rowCount := counted.countRows(h, earlierChildrenTable); rowCount > 12 {
			h.Fatalf("the list has %d rows for 4 existing children, expected at most 12", rowCount)
		}
		checkRecursiveCalls(h, run.ID(), []string{"live0", "live50", "live100", "live150"}, 5)
		testbed.AssertEqual(h, counted.countRows(h, earlierChildrenTable), 0)
	})
}
