package node_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// createFinishedRuns stores count runs that have ended with status.
func (f *fixture) createFinishedRuns(prefix string, count int, status protocol.OrchestrationStatus) {
	w := f.connectWorker()
	defer w.disconnect()
	var requests []*protocol.Request
	for i := range count {
		requests = append(requests, &protocol.Request{Call: newStartCall(fmt.Sprint(prefix, i))})
	}
	for len(requests) > 0 {
		testbed.Must(f, w.Send(requests))
		requests = nil
		for _, item := range w.takeWorkItems() {
			requests = append(requests, &protocol.Request{Call: newOrchestrationResult(item, driver.Finish(status))})
		}
	}
}

func (f *fixture) countRuns(statuses ...protocol.OrchestrationStatus) int {
	query := &protocol.InstanceQuery{RuntimeStatus: statuses, MaxInstanceCount: 1000}
	reply := f.mustCall(&protocol.Request_QueryInstances{QueryInstances: &protocol.QueryInstancesRequest{Query: query}})
	return len(reply.GetInstances().OrchestrationState)
}

func TestStartupAndPageReadCountsAreIndependentOfStoreSize(t *testing.T) {
	rowsRead := func(stored int) (rows []int64) {
		withFixture(t, node.Config{}, func(f *fixture) {
			f.createFinishedRuns("rare-", 3, protocol.OrchestrationStatus_FAILED)
			testbed.AdvanceTime(time.Second)
			f.createFinishedRuns("run-", stored, protocol.OrchestrationStatus_COMPLETED)
			f.restartNode()
			rows = append(rows, f.store.reads.Swap(0))
			for _, query := range []*protocol.InstanceQuery{
				{},
				{RuntimeStatus: []protocol.OrchestrationStatus{protocol.OrchestrationStatus_FAILED}},
				{InstanceIdPrefix: protocol.Optional("rare-")},
				{InstanceIdPrefix: protocol.Optional("run-"), FetchInputsAndOutputs: true},
				{CreatedTimeTo: protocol.OptionalTime(time.Now().Add(-time.Millisecond))},
			} {
				f.mustCall(&protocol.Request_QueryInstances{QueryInstances: &protocol.QueryInstancesRequest{Query: query}})
				rows = append(rows, f.store.reads.Swap(0))
			}
			f.mustCall(&protocol.Request_ListIds{ListIds: new(protocol.ListInstanceIdsRequest)})
			rows = append(rows, f.store.reads.Swap(0))
		})
		return rows
	}
	if few, many := rowsRead(300), rowsRead(6000); !slices.Equal(few, many) || slices.Contains(few, 0) {
		t.Fatalf("rows read with 300 runs: %v; with 6,000: %v", few, many)
	}
}

func TestSpilledBacklogIsDeliveredOnceAndInOrder(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		const count = 3000
		f.startRunWithActions(newActivityActions(nil, slices.Repeat([]string{"step"}, count)...)...).disconnect()
		f.restartNode()
		items := f.connectWorker().takeWorkItems()
		for i, item := range items {
			if id := item.GetActivityRequest().TaskId; int(id) != i {
				f.Fatalf("activity %d was delivered at index %d", id, i)
			}
		}
		if len(items) != count {
			f.Fatalf("got %d activities", len(items))
		}
	})
}

func TestRetentionPurgesByStatusAndResumesAfterRestart(t *testing.T) {
	const completed, failed, terminated = driver.Completed, driver.Failed, driver.Terminated
	retention := map[protocol.OrchestrationStatus]time.Duration{completed: time.Hour, failed: 48 * time.Hour}
	withFixture(t, node.Config{Retain: retention}, func(f *fixture) {
		assertCounts := func(expected ...int) {
			f.Helper()
			if actual := []int{f.countRuns(completed), f.countRuns(failed), f.countRuns(terminated)}; !slices.Equal(actual, expected) {
				f.Fatalf("completed, failed and terminated runs: %v, expected %v", actual, expected)
			}
		}
		f.createFinishedRuns("old-", 700, completed)
		f.createFinishedRuns("failed-", 2, failed)
		f.createFinishedRuns("terminated-", 1, terminated)
		testbed.AdvanceTime(30 * time.Minute)
		f.createFinishedRuns("new-", 3, completed)
		testbed.AdvanceTime(29 * time.Minute)
		assertCounts(703, 2, 1)
		testbed.AdvanceTime(2 * time.Minute)
		assertCounts(3, 2, 1)
		f.restartNode()
		testbed.AdvanceTime(30 * time.Minute)
		assertCounts(0, 2, 1)
		testbed.AdvanceTime(100 * time.Hour)
		assertCounts(0, 0, 1)
	})
}

func TestTerminatedRunBacklogIsDroppedDespiteIDReuse(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.startRunWithActions(newActivityActions(nil, "charge", "charge")...).disconnect()
		f.mustCall(&protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{InstanceId: "a"}})
		f.mustCall(newStartCall("a"))
		if item := f.connectWorker().takeSingleItem(); item.GetOrchestratorRequest() == nil {
			f.Fatalf("got %v", item)
		}
	})
}

func TestWaitingCallLimitIsEnforcedAndReleased(t *testing.T) {
	const limit = 1 << 15
	withFixture(t, node.Config{}, func(f *fixture) {
		f.mustCall(newStartCall("a"))
		wait := func(ctx context.Context) error {
			call := &protocol.Request_AwaitEnd{AwaitEnd: &protocol.GetInstanceRequest{InstanceId: "a"}}
			_, err := f.node.Do(ctx, protocol.DefaultHub, &protocol.Request{Call: call})
			return err
		}
		waitersCtx, cancelWaiters := context.WithCancel(f.Context())
		for range limit {
			go func() { _ = wait(waitersCtx) }() // it returns after cancelWaiters
		}
		synctest.Wait()
		for _, expected := range []protocol.Code{protocol.CodeResourceExhausted, protocol.CodeDeadlineExceeded} {
			ctx, cancel := context.WithTimeout(f.Context(), time.Second)
			testbed.AssertCode(f, wait(ctx), expected)
			cancel()
			cancelWaiters()
			synctest.Wait()
		}
		cancelWaiters()
	})
}
