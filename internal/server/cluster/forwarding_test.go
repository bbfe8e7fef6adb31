package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
)

func TestEveryNodeForwardsCallsToOwner(t *testing.T) {
	tc := newThreeNodeCluster(t)
	testbed.StartWorker(t, tc.clients[1], newApp())
	for _, n := range tc.nodes {
		tc.clients = append(tc.clients, testbed.Dial(t, n.Addr, perdure.StandardProtocol()))
	}
	for owner := range tc.nodes {
		key := tc.findCounterOnNode(owner)
		for entryIndex, client := range tc.clients {
			tc.assertAdd(entryIndex, key, 1, entryIndex+1)
			run, err := perdure.Start(tc.ctx, client, echo, 0, perdure.ID(tc.findIDOnNode(owner, fmt.Sprint(entryIndex, "-"))))
			testbed.Must(t, err)
			tc.assertResults(run)
		}
	}
}

func TestQueriesAndOverviewCoverAllNodes(t *testing.T) {
	tc := newThreeNodeCluster(t)
	testbed.StartWorker(t, tc.clients[1], newApp())
	tc.assertResults(tc.startRunsRoundRobin(echo, 6)...)
	tc.startRunsRoundRobin(stepOnce, 3)
	tc.waitForStepCounts(3, 0)
	for entryIndex, n := range tc.nodes {
		if done, all := tc.countRuns(entryIndex, perdure.Completed), tc.countRuns(entryIndex); done != 6 || all != 9 {
			t.Errorf("node %d lists %d runs, %d of them completed", entryIndex, all, done)
		}
		o, err := n.Overview(tc.ctx, protocol.DefaultHub)
		if err != nil || o.Counters[statemachine.RunsStarted] != 9 ||
			o.Counters[statemachine.RunsCompleted] != 6 || len(o.Workers) != 1 {
			t.Errorf("node %d has the overview %+v (%v)", entryIndex, o, err)
		}
		if local, err := n.LocalOverview(tc.ctx); err != nil || local.Counters[statemachine.RunsStarted] != 3 {
			t.Errorf("node %d has the metrics %+v (%v)", entryIndex, local.Counters, err)
		}
	}
}

func TestRateLimitIsExactAcrossNodesAndHandover(t *testing.T) {
	const permits, count = 4, 9
	tc, app := newThreeNodeCluster(t), perdure.NewApp()
	limit := tc.findIDOnNode(2, "api")
	limited := perdure.NewActivity[int, int](step.Name(), perdure.Limit(perdure.NewRateLimit(limit, permits, 24*time.Hour)))
	var served atomic.Int32
	perdure.HandleActivity(app, limited, func(_ context.Context, n int) (int, error) {
		served.Add(1)
		return n, nil
	})
	perdure.HandleOrchestration(app, stepOnce, limited.Call)
	testbed.StartWorker(t, tc.clients[0], app)
	testbed.StartWorker(t, tc.clients[1], app)
	runs := tc.startRunsRoundRobin(stepOnce, count)

	assertLimitHolds := func() {
		t.Helper()
		for entryIndex := range tc.nodes {
			testbed.WaitUntil(t, "the remaining activities wait for the rate limit", func() bool {
				limitedRuns := slices.DeleteFunc(slices.Clone(runs), func(run perdure.Run[int]) bool {
					waits, _, err := tc.clients[entryIndex].Waits(tc.ctx, run.ID())
					return err != nil || len(waits) != 1 || waits[0].RateLimit != limit || waits[0].Until.IsZero()
				})
				return len(limitedRuns) == count-permits && tc.countRuns(entryIndex, perdure.Completed) == permits
			})
		}
		if served.Load() != permits {
			t.Errorf("%d activities ran, expected %d", served.Load(), permits)
		}
	}
	assertLimitHolds()
	tc.nodes[2].Stop(t)
	tc.nodes = tc.nodes[:2]
	tc.waitForBalance()
	assertLimitHolds()
}

func TestReplicatedCronFiresEachTickOnce(t *testing.T) {
	tc := newThreeNodeCluster(t)
	job := perdure.NewOrchestration[trigger.Tick, int]("job")
	for _, client := range tc.clients {
		app := newApp()
		perdure.HandleOrchestration(app, job, func(ctx *perdure.Context, tick trigger.Tick) (int, error) {
			return add.Call(ctx, counters.Key(fmt.Sprint(tick.Time.Unix())), 1)
		})
		schedule := trigger.Schedule{Expression: "* * * * * *"}
		cron, err := trigger.NewCron(app, "often", schedule, job, trigger.Logger(testbed.NewLogger(t)))
		testbed.Must(t, err)
		testbed.StartWorker(t, client, app)
		testbed.Must(t, cron.Start(tc.ctx, client))
	}
	testbed.WaitUntil(t, "three ticks have fired", func() bool {
		ticks := 0
		for tick, err := range perdure.List(tc.ctx, tc.clients[0], counters, perdure.EntityFilter{}) {
			ticks++
			if tick.State != 1 || err != nil {
				t.Fatalf("the tick at %s fired %d times (%v)", tick.Key, tick.State, err)
			}
		}
		return ticks >= 3
	})
}

func TestRetentionPurgesAllNodesAndSurvivesLeaderChange(t *testing.T) {
	retention := map[protocol.OrchestrationStatus]time.Duration{protocol.OrchestrationStatus_COMPLETED: time.Millisecond}
	tc := newTestCluster(t, 3, node.Config{Retain: retention})
	testbed.StartWorker(t, tc.clients[2], newApp())
	tc.startRunOnNode(1, stepOnce, "live", 0)
	for range 2 {
		tc.startRunsRoundRobin(echo, 6)
		testbed.WaitUntil(t, "only the live run is left", func() bool {
			return tc.countRuns(0) == 1 && tc.countRuns(0, perdure.Running) == 1
		})
		tc.nodes[0].Stop(t)
		tc.nodes, tc.clients = tc.nodes[1:], tc.clients[1:]
		tc.waitForBalance()
	}
}

func TestTerminateAndPurgeReachDescendantsOnEveryNode(t *testing.T) {
	tc, app := newThreeNodeCluster(t), newApp()
	ids := []string{
		tc.findIDOnNode(0, "root"),
		tc.findIDOnNode(1, "child"),
		tc.findIDOnNode(2, "grandchild"),
		tc.findIDOnNode(0, "last"),
	}
	chain := perdure.NewOrchestration[int, int]("chain")
	perdure.HandleOrchestration(app, chain, func(ctx *perdure.Context, depth int) (int, error) {
		if depth == len(ids)-1 {
			return step.Call(ctx, 0)
		}
		return chain.Call(ctx, depth+1, perdure.ID(ids[depth+1]))
	})
	testbed.StartWorker(t, tc.clients[0], app)
	_, err := perdure.Start(tc.ctx, tc.clients[1], chain, 0, perdure.ID(ids[0]))
	testbed.Must(t, err)
	tc.waitForStepCounts(1, 0)

	testbed.Must(t, tc.clients[2].Terminate(tc.ctx, ids[0], "enough", perdure.Recursive()))
	testbed.WaitUntil(t, "all are terminated", func() bool { return tc.countRuns(0, perdure.Terminated) == len(ids) })
	deleted, err := tc.clients[1].Purge(tc.ctx, ids[0], perdure.Recursive())
	if deleted != len(ids) || err != nil || tc.countRuns(2) != 0 {
		t.Errorf("the purge deleted %d (%v), and left %d", deleted, err, tc.countRuns(2))
	}
}

func TestRestartAsNewIsImmediatelyVisibleOnEveryNode(t *testing.T) {
	tc := newThreeNodeCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	first := tc.startRunOnNode(1, echo, "first", 0)
	tc.assertResults(first)
	for i := range 12 {
		id, err := tc.clients[i%3].RestartAsNew(tc.ctx, first.ID())
		testbed.Must(t, err)
		tc.assertResults(echo.Run(tc.clients[(i+1)%3], id))
	}
	if actual := tc.countRuns(0); actual != 13 {
		t.Errorf("12 restarts left %d runs", actual)
	}
}
