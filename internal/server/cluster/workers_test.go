package cluster_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// rawWorker uses the Durable Task protocol. Like Microsoft's workers, it relies on the server to enforce its limit.
type rawWorker struct {
	transport.Subscription
	conn  transport.Conn
	items chan *protocol.WorkItem
}

func (tc *testCluster) dialDurableTask(node int) transport.Conn {
	conn, err := transport.Dial(tc.ctx, transport.Target{Address: tc.nodes[node].Addr, DurableTaskOnly: true})
	testbed.Must(tc, err)
	tc.Cleanup(conn.Close)
	return conn
}

// subscribeToSteps subscribes to the step activity only.
func (tc *testCluster) subscribeToSteps(node int, slots int32) *rawWorker {
	w := &rawWorker{conn: tc.dialDurableTask(node), items: make(chan *protocol.WorkItem, 1000)}
	request := &protocol.GetWorkItemsRequest{
		MaxConcurrentActivityWorkItems: slots,
		WorkItemFilters:                &protocol.WorkItemFilters{Activities: []*protocol.ActivityFilter{{Name: step.Name()}}},
	}
	var err error
	w.Subscription, err = w.conn.Subscribe(tc.ctx, request, func(item *protocol.WorkItem) { w.items <- item })
	testbed.Must(tc, err)
	return w
}

func (tc *testCluster) receiveTask(w *rawWorker) *protocol.WorkItem {
	tc.Helper()
	select {
	case item := <-w.items:
		return item
	case <-tc.ctx.Done():
		tc.Fatal("timeout waiting for a task")
		return nil
	}
}

// completeTask returns an activity's input as its result.
func (tc *testCluster) completeTask(entryIndex transport.Conn, item *protocol.WorkItem) {
	tc.Helper()
	result := &protocol.ActivityResponse{CompletionToken: item.CompletionToken, Result: item.GetActivityRequest().Input}
	_, err := entryIndex.Do(tc.ctx, &protocol.Request{Call: &protocol.Request_CompleteActivity{CompleteActivity: result}})
	testbed.Must(tc, err)
}

// waitForStepCounts waits until the whole cluster has exactly these counts of ready and running steps.
func (tc *testCluster) waitForStepCounts(ready, running int) {
	tc.Helper()
	testbed.WaitUntil(tc, fmt.Sprintf("%d steps are ready and %d running", ready, running), func() bool {
		o, err := tc.nodes[0].Overview(tc.ctx, protocol.DefaultHub)
		for _, q := range o.Queues {
			if q.Name == step.Name() {
				return err == nil && q.Ready == ready && q.Running == running
			}
		}
		return false
	})
}

func TestDurableTaskWorkerCanReportToAnyNode(t *testing.T) {
	tc := newThreeNodeCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	for entryIndex := range tc.nodes {
		w, reports := tc.subscribeToSteps(0, 0), tc.dialDurableTask(entryIndex)
		var runs []perdure.Run[int]
		for owner := range tc.nodes {
			runs = append(runs, tc.startRunOnNode(owner, stepOnce, fmt.Sprint("via", entryIndex), owner))
			tc.completeTask(reports, tc.receiveTask(w))
		}
		tc.assertResults(runs...)
		w.Close(tc.ctx)
		testbed.WaitUntil(t, "the worker has left", func() bool {
			o, err := tc.nodes[0].Overview(tc.ctx, protocol.DefaultHub)
			return err == nil && len(o.Workers) == 1
		})
	}
}

func TestWorkerLimitIsExactAcrossNodes(t *testing.T) {
	t.Parallel()
	for _, slots := range []int{1, 4} {
		t.Run(fmt.Sprint(slots), func(t *testing.T) {
			const count = 12
			tc := newThreeNodeCluster(t)
			testbed.StartWorker(t, tc.clients[0], newApp())
			w, runs := tc.subscribeToSteps(1, int32(slots)), tc.startRunsRoundRobin(stepOnce, count)
			for remaining := count; remaining > 0; remaining-- {
				inFlight := min(slots, remaining)
				tc.waitForStepCounts(remaining-inFlight, inFlight)
				if len(w.items) > inFlight {
					t.Fatalf("a worker with %d slots holds %d activities", slots, len(w.items))
				}
				tc.completeTask(w.conn, tc.receiveTask(w))
			}
			tc.assertResults(runs...)
		})
	}
}

func TestInterdependentActivitiesOnDifferentNodesAllGetSlots(t *testing.T) {
	const slots = 4
	tc := newThreeNodeCluster(t)
	var current atomic.Pointer[blockingActivity]
	app := newAppWithStep(func(ctx context.Context, n int) (int, error) { return current.Load().run(ctx, n) })
	testbed.StartWorker(t, tc.clients[2], app, perdure.MaxActivities(slots))
	for round, owners := range [][slots]int{{0, 0, 0, 0}, {0, 1, 2, 0}, {1, 1, 1, 1}, {2, 2, 1, 0}} {
		blocker := newBlockingActivity()
		current.Store(blocker)
		var runs []perdure.Run[int]
		for i, owner := range owners {
			runs = append(runs, tc.startRunOnNode(owner, stepOnce, fmt.Sprint(round, "-", i), i))
		}
		blocker.waitForStarts(t, slots)
		close(blocker.released)
		tc.assertResults(runs...)
	}
}

func TestBusyNodeDoesNotStarvePeersOfCredits(t *testing.T) {
	tc, app := newThreeNodeCluster(t), newAppWithStep(func(_ context.Context, n int) (int, error) { return n, nil })
	endless := perdure.NewOrchestration[int, int]("endless")
	perdure.HandleOrchestration(app, endless, func(ctx *perdure.Context, _ int) (int, error) {
		if _, err := perdure.All(step.Start(ctx, 0), step.Start(ctx, 0), step.Start(ctx, 0)); err != nil {
			return 0, err
		}
		return endless.ContinueAsNew(ctx, 0)
	})
	testbed.StartWorker(t, tc.clients[0], app, perdure.MaxActivities(1))
	for i := range 4 {
		tc.startRunOnNode(0, endless, fmt.Sprint("endless", i), 0)
	}
	tc.assertResults(tc.startRunsRoundRobin(stepOnce, 6)...)
}

func TestPoisonTasksOnPeersAreParkedAndRetried(t *testing.T) {
	tc := newThreeNodeCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	runs := []perdure.Run[int]{tc.startRunOnNode(1, stepOnce, "poison", 0), tc.startRunOnNode(2, stepOnce, "poison", 1)}
	parked := func() (count int) {
		for _, err := range tc.clients[0].Parked(tc.ctx) {
			testbed.Must(t, err)
			count++
		}
		return count
	}
	w := tc.subscribeToSteps(0, 1)
	testbed.WaitUntil(t, "both are parked", func() bool {
		if len(w.items) > 0 {
			w.conn.Close()
			w = tc.subscribeToSteps(0, 1)
		}
		return parked() == len(runs)
	})
	for _, run := range runs {
		testbed.Must(t, tc.clients[0].RetryParked(tc.ctx, run.ID()))
		tc.completeTask(w.conn, tc.receiveTask(w))
	}
	tc.assertResults(runs...)
}

func TestHandoverCancelsActivityAndFreesSlot(t *testing.T) {
	tc, blocker := newTestCluster(t, 1, node.Config{}), newBlockingActivity()
	var running atomic.Int32
	testbed.StartWorker(t, tc.clients[0], newAppWithStep(func(ctx context.Context, n int) (int, error) {
		running.Add(1)
		defer running.Add(-1)
		return blocker.run(ctx, n)
	}), perdure.MaxActivities(1))
	tc.addNode(tc.url)
	run := tc.startRunOnNode(1, stepOnce, "moving", 0)
	blocker.waitForStarts(t, 1)
	waitForOnlyAttempt := func(attempt int) {
		t.Helper()
		blocker.waitForStarts(t, attempt)
		testbed.WaitUntil(t, "the earlier attempt has been cancelled", func() bool { return running.Load() == 1 })
	}

	tc.nodes[1].Stop(t)
	tc.nodes = tc.nodes[:1]
	waitForOnlyAttempt(2)
	tc.addNode(tc.url) // the new node gets the same partitions
	waitForOnlyAttempt(3)
	close(blocker.released)
	tc.assertResults(run)
}
