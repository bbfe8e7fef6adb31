package cluster_test

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestConcurrentJoinsOnEmptyDatabaseFormOneCluster(t *testing.T) {
	tc := newTestCluster(t, 0, node.Config{})
	tc.nodes = make([]*testbed.Node, 5)
	var started sync.WaitGroup
	for i := range tc.nodes {
		started.Go(func() { tc.nodes[i] = testbed.Join(t, tc.url, "127.0.0.1:0", node.Config{}) })
	}
	started.Wait()
	if t.Failed() {
		return
	}
	tc.waitForBalance()
	tc.clients = append(tc.clients, testbed.Dial(t, tc.nodes[0].Addr))
	testbed.StartWorker(t, testbed.Dial(t, tc.nodes[4].Addr), newApp())
	tc.assertResults(tc.startRunsRoundRobin(echo, 5)...)
}

func TestRebalanceDoesNotRepeatActivityInUnmovedPartition(t *testing.T) {
	tc, blocker := newTestCluster(t, 2, node.Config{}), newBlockingActivity()
	testbed.StartWorker(t, tc.clients[1], newAppWithStep(blocker.run))
	runs := tc.startRunsRoundRobin(stepOnce, 2)
	blocker.waitForStarts(t, 2)

	tc.addNode(tc.url)
	tc.addNode(tc.url)
	for len(tc.nodes) > 2 {
		tc.nodes[len(tc.nodes)-1].Stop(t)
		tc.nodes = tc.nodes[:len(tc.nodes)-1]
		tc.waitForBalance()
	}
	close(blocker.released)
	tc.assertResults(runs...)
	if blocker.startedCount.Load() != 2 {
		t.Errorf("2 activities ran %d times", blocker.startedCount.Load())
	}
}

func TestPendingCallsAndTasksSurviveHandover(t *testing.T) {
	const count = 24
	tc, blocker := newTestCluster(t, 1, node.Config{}), newBlockingActivity()
	activities := perdure.NewApp()
	perdure.HandleActivity(activities, step, blocker.run)
	perdure.HandleOrchestration(activities, stepOnce, step.Call)
	testbed.StartWorker(t, tc.clients[0], activities)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	for i := range count {
		client := tc.clients[0]
		if i%2 == 0 {
			client = testbed.Dial(t, tc.nodes[0].Addr, perdure.StandardProtocol())
		}
		run, err := perdure.Start(tc.ctx, client, stepOnce, i, perdure.ID(fmt.Sprint(i)))
		testbed.Must(t, err)
		waiting.Go(func() {
			if actual, err := run.Wait(tc.ctx); actual != i || err != nil {
				t.Errorf("run %d returned %d (%v)", i, actual, err)
			}
		})
		waiting.Go(func() {
			if actual, err := perdure.Call(tc.ctx, client, add, counters.Key(fmt.Sprint(i)), i); actual != i || err != nil {
				t.Errorf("call %d returned %d (%v)", i, actual, err)
			}
		})
	}
	blocker.waitForStarts(t, count)

	tc.addNode(tc.url)
	tc.addNode(tc.url)
	tc.nodes[1].Stop(t)
	tc.nodes[0].WaitForBalance(t, 2)
	close(blocker.released)
	testbed.StartWorker(t, tc.clients[2], newAppWithStep(blocker.run))
}

func TestJoinRejectsLoopbackAddressAcrossHosts(t *testing.T) {
	tc := newTestCluster(t, 1, node.Config{})
	pgtest.Query(t, tc.url, "UPDATE perdure.members SET host = 'elsewhere'")
	config := cluster.Config{Listening: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: getPort(tc.nodes[0])}}
	n, err := boot.Start(tc.ctx, boot.Store{Location: tc.url}, node.Config{}, config)
	if err == nil {
		testbed.Must(t, n.Close())
		t.Fatal("the node joined, expected an error")
	}
	testbed.AssertContains(t, err.Error(), `"elsewhere"`, "loopback")
	tc.waitForBalance()
}

func getPort(n *testbed.Node) (port int) {
	_, _ = fmt.Sscanf(n.Addr, "127.0.0.1:%d", &port)
	return port
}

func TestParseAdvertisedAcceptsHostPortOrBoth(t *testing.T) {
	valid := map[string]string{
		"": "|", "node1": "node1|", ":5": "|5", "node1:5": "node1|5", "[::1]:5": "::1|5", "[::1]": "::1|",
	}
	for address, expected := range valid {
		if host, port, err := cluster.ParseAdvertised(address); host+"|"+port != expected || err != nil {
			t.Errorf("%q returned %q, %q, %v", address, host, port, err)
		}
	}
	for _, address := range []string{"http://node1", "node1:x", "node1:0", "node1:65536", "::1", "a b", "node1/x", "me@node1"} {
		if _, _, err := cluster.ParseAdvertised(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}
