package cluster_test

import (
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// newProxiedCluster returns three nodes, of which the last reaches the database through a fault-injecting proxy.
func newProxiedCluster(t *testing.T) (*testCluster, *pgtest.ProxyConnection) {
	tc := newTestCluster(t, 2, node.Config{})
	proxy := pgtest.StartProxy(t, tc.url)
	tc.addNode(proxy.URL)
	return tc, proxy
}

func TestDisconnectedNodeServesNoStaleReadOrCommit(t *testing.T) {
	tc, proxy := newProxiedCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	key, isolatedWorker := tc.findCounterOnNode(2), tc.subscribeToSteps(2, 0)
	tc.assertAdd(2, key, 1, 1)
	runs := tc.startRunsRoundRobin(stepOnce, 3)
	inFlight := []*protocol.WorkItem{tc.receiveTask(isolatedWorker), tc.receiveTask(isolatedWorker), tc.receiveTask(isolatedWorker)}

	proxy.Cut()
	other := tc.subscribeToSteps(1, 0)
	tc.assertAdd(0, key, 1, 2) // waits for the takeover
	read := &protocol.Request_GetEntity{GetEntity: &protocol.GetEntityRequest{InstanceId: key.ID(), IncludeState: true}}
	reply, err := tc.nodes[2].Do(tc.ctx, protocol.DefaultHub, &protocol.Request{Call: read})
	if err == nil && reply.GetEntity().GetEntity().GetSerializedState().GetValue() != "2" {
		t.Errorf("the disconnected node returned the stale read %v", reply)
	}
	testbed.WaitUntil(t, "the disconnected node fails its health check", func() bool { return tc.nodes[2].Err() != nil })
	for range inFlight {
		tc.completeTask(other.conn, tc.receiveTask(other))
	}
	tc.assertResults(runs...)

	proxy.Restore()
	tc.waitForBalance()
	for _, item := range inFlight {
		staleResult := &protocol.ActivityResponse{CompletionToken: item.CompletionToken}
		request := &protocol.Request{Call: &protocol.Request_CompleteActivity{CompleteActivity: staleResult}}
		if _, err := tc.nodes[2].Do(tc.ctx, protocol.DefaultHub, request); err == nil {
			t.Error("a result with a token of the previous incarnation was accepted")
		}
	}
	tc.assertAdd(2, key, 1, 3)
}

func TestCommitAppliesOnceAfterConnectionLoss(t *testing.T) {
	tc, proxy := newProxiedCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	tc.clients = append(tc.clients, testbed.Dial(t, tc.nodes[1].Addr, perdure.StandardProtocol()))
	key, expected := tc.findCounterOnNode(2), 0
	for entryIndex := 1; entryIndex < len(tc.clients); entryIndex++ {
		for _, drop := range []func() <-chan struct{}{proxy.DropBeforeCommit, proxy.DropAfterCommit} {
			dropped := drop()
			expected++
			tc.assertAdd(entryIndex, key, 1, expected)
			select {
			case <-dropped:
			case <-tc.ctx.Done():
				t.Fatal("no commit was dropped")
			}
		}
	}
	tc.assertAdd(0, key, 0, expected)
}

func TestStalledCommitDoesNotBlockTakeover(t *testing.T) {
	tc, proxy := newProxiedCluster(t)
	testbed.StartWorker(t, tc.clients[0], newApp())
	key, stalled := tc.findCounterOnNode(2), proxy.StallIn("commit")
	signalled := make(chan error, 1)
	go func() { signalled <- perdure.Signal(tc.ctx, tc.clients[0], add, key, 1) }()
	<-stalled
	proxy.Cut()
	testbed.Must(t, <-signalled)
	tc.assertAdd(1, key, 1, 2)

	proxy.Restore()
	tc.waitForBalance()
	tc.assertAdd(2, key, 1, 3)
}

func TestClusterWorksBehindPgBouncer(t *testing.T) {
	tc := newTestCluster(t, 0, node.Config{})
	pooled := pgtest.StartPgBouncer(t, tc.url)
	for range 3 {
		tc.addNode(pooled)
	}
	testbed.StartWorker(t, tc.clients[0], newApp())
	key := tc.findCounterOnNode(2)
	tc.assertResults(tc.startRunsRoundRobin(echo, 3)...)
	tc.assertAdd(1, key, 1, 1)
	tc.nodes[2].Stop(t)
	tc.assertAdd(1, key, 1, 2)
}
