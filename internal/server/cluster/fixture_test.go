package cluster_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) {
	testbed.SetParallelism(6)
	m.Run()
}

var (
	counters = perdure.NewEntity[int]("Counter")
	add      = perdure.NewOp[int, int](counters, "add")
	echo     = perdure.NewOrchestration[int, int]("echo")
	// Each test supplies its own handler for step. stepOnce calls it once.
	step     = perdure.NewActivity[int, int]("step")
	stepOnce = perdure.NewOrchestration[int, int]("stepOnce")
)

func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(n *int, by int) int { *n += by; return *n })
	perdure.HandleOrchestration(app, echo, func(_ *perdure.Context, n int) (int, error) { return n, nil })
	perdure.HandleOrchestration(app, stepOnce, step.Call)
	return app
}

func newAppWithStep(fn func(context.Context, int) (int, error)) *perdure.App {
	app := newApp()
	perdure.HandleActivity(app, step, fn)
	return app
}

// blockingActivity is an activity that returns its input once released is closed.
type blockingActivity struct {
	startedCount atomic.Int32
	released     chan struct{}
}

func newBlockingActivity() *blockingActivity { return &blockingActivity{released: make(chan struct{})} }

func (blocker *blockingActivity) run(ctx context.Context, n int) (int, error) {
	blocker.startedCount.Add(1)
	select {
	case <-blocker.released:
		return n, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (blocker *blockingActivity) waitForStarts(t *testing.T, count int) {
	t.Helper()
	testbed.WaitUntil(t, fmt.Sprint(count, " activities have started"), func() bool {
		return int(blocker.startedCount.Load()) >= count
	})
}

// testCluster is a cluster in this process, with a client of each node.
type testCluster struct {
	*testing.T
	ctx     context.Context
	url     string
	config  node.Config
	nodes   []*testbed.Node
	clients []*perdure.Client
}

// newTestCluster calls t.Parallel, and starts size nodes on a new database.
func newTestCluster(t *testing.T, size int, config node.Config) *testCluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	tc := &testCluster{T: t, ctx: ctx, url: pgtest.URL(t), config: config}
	for range size {
		tc.addNode(tc.url)
	}
	return tc
}

func newThreeNodeCluster(t *testing.T) *testCluster { return newTestCluster(t, 3, node.Config{}) }

// addNode starts a node and waits for the rebalance. Each node releases its
// highest partitions, so the first node keeps the lowest.
func (tc *testCluster) addNode(url string) {
	n := testbed.Join(tc, url, "127.0.0.1:0", tc.config)
	tc.nodes = append(tc.nodes, n)
	tc.clients = append(tc.clients, testbed.Dial(tc, n.Addr))
	tc.waitForBalance()
}

func (tc *testCluster) waitForBalance() {
	for _, n := range tc.nodes {
		n.WaitForBalance(tc, len(tc.nodes))
	}
}

func (tc *testCluster) findIDOnNode(node int, prefix string) string {
	return testbed.FindIDOnNode(tc, tc.url, tc.nodes[node].Addr, prefix)
}

func (tc *testCluster) findCounterOnNode(node int) perdure.Key[int] {
	const prefix = "@counter@"
	return counters.Key(tc.findIDOnNode(node, prefix)[len(prefix):])
}

// startRunOnNode starts a run in a partition of node, through the first node. name must be unique on that node.
func (tc *testCluster) startRunOnNode(node int, o perdure.Orchestration[int, int], name string, input int) perdure.Run[int] {
	tc.Helper()
	run, err := perdure.Start(tc.ctx, tc.clients[0], o, input, perdure.ID(tc.findIDOnNode(node, name+"-")))
	testbed.Must(tc, err)
	return run
}

// startRunsRoundRobin starts runs on the nodes in rotation, with the inputs 0, 1, 2 and so on.
func (tc *testCluster) startRunsRoundRobin(o perdure.Orchestration[int, int], count int) (runs []perdure.Run[int]) {
	for i := range count {
		runs = append(runs, tc.startRunOnNode(i%len(tc.nodes), o, fmt.Sprint(o.Name(), i), i))
	}
	return runs
}

// assertResults requires the results 0, 1, 2 and so on.
func (tc *testCluster) assertResults(runs ...perdure.Run[int]) {
	tc.Helper()
	for expected, run := range runs {
		if actual, err := run.Wait(tc.ctx); actual != expected || err != nil {
			tc.Fatalf("%s returned %d (%v), expected %d", run.ID(), actual, err, expected)
		}
	}
}

func (tc *testCluster) assertAdd(entryIndex int, key perdure.Key[int], by, expected int) {
	tc.Helper()
	if actual, err := perdure.Call(tc.ctx, tc.clients[entryIndex], add, key, by); actual != expected || err != nil {
		tc.Fatalf("adding %d through node %d returned %d (%v), expected %d", by, entryIndex, actual, err, expected)
	}
}

func (tc *testCluster) countRuns(entryIndex int, statuses ...perdure.Status) (runs int) {
	tc.Helper()
	for _, err := range tc.clients[entryIndex].Instances(tc.ctx, perdure.InstanceFilter{Statuses: statuses}) {
		testbed.Must(tc, err)
		runs++
	}
	return runs
}
