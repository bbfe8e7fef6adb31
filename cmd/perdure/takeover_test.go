package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestTransfersSurviveNodeAndDatabaseFailures(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	nodes := startThreeNodes(t, database.URL(t))
	balancer := testbed.StartBalancer(t, nodes[0].GRPC, nodes[1].GRPC, nodes[2].GRPC)
	client := testbed.Dial(t, balancer)
	testbed.StartWorker(t, testbed.Dial(t, balancer), newBankApp())
	testbed.StartWorker(t, testbed.Dial(t, balancer, perdure.StandardProtocol()), newBankApp())
	l := startLoad(t, client)
	waitForProgress := func(description string) {
		t.Helper()
		t.Log("waiting for transfers after", description)
		l.waitForTransfers(t, l.transfers.Load()+transferLoopCount+1)
	}
	waitForProgress("the start")

	nodes[0].Kill()
	waitForBalance(t, nodes[1], nodes[2])
	waitForProgress("a kill")
	nodes[0].Restart()
	waitForProgress("a join")

	unfreeze := nodes[1].Freeze()
	waitForBalance(t, nodes[0], nodes[2])
	unfreeze()
	waitForProgress("a freeze")

	for _, n := range nodes {
		n.Stop()
		n.Restart()
		waitForProgress("a stop")
	}
	database.Restart()
	waitForProgress("a crash of PostgreSQL")
	nodes[2].Restart()
	waitForProgress("a kill and a quick restart")

	l.stopLoops()
	waitForBalance(t, nodes...)
	l.verifyState(t)
}

func TestFrozenNodeIsFencedAndServesNoStaleData(t *testing.T) {
	t.Parallel()
	const runs = 12
	ctx, nodes := t.Context(), startThreeNodes(t, pgtest.URL(t))
	waitForBalance(t, nodes...)
	live, frozen := dialWithWorker(t, nodes[0].GRPC), testbed.Dial(t, nodes[2].GRPC)
	assertAllCounters(t, addToAllCounters(t, frozen, 1), 1)

	sign, signed := perdure.NewActivity[int, string]("sign"), perdure.NewOrchestration[int, string]("signed")
	newSignerApp := func(fn func() string) *perdure.App {
		app := perdure.NewApp()
		perdure.HandleOrchestration(app, signed, sign.Call)
		perdure.HandleActivity(app, sign, func(context.Context, int) (string, error) { return fn(), nil })
		return app
	}
	var startedCount atomic.Int32
	releaseCtx, release := context.WithCancel(ctx)
	defer release()
	testbed.StartWorker(t, frozen, newSignerApp(func() string {
		startedCount.Add(1)
		<-releaseCtx.Done()
		return "stale"
	}))
	for i := range runs {
		_, err := perdure.Start(ctx, live, signed, 0, perdure.ID(strconv.Itoa(i)))
		testbed.Must(t, err)
	}
	testbed.WaitUntil(t, "the worker has started every activity", func() bool { return startedCount.Load() == runs })
	assertFreshResults := func(client *perdure.Client) {
		t.Helper()
		for i := range runs {
			if actual, err := signed.Run(client, strconv.Itoa(i)).Wait(ctx); actual != "fresh" || err != nil {
				t.Errorf("run %d returned %q (%v)", i, actual, err)
			}
		}
	}

	unfreeze := nodes[2].Freeze()
	testbed.StartWorker(t, live, newSignerApp(func() string { return "fresh" }))
	assertAllCounters(t, addToAllCounters(t, live, 1), 2)
	release()
	assertFreshResults(live)

	// These reads queue in the frozen node's socket, so they are the first requests that it processes.
	reads := callAllCounters(t, func(key perdure.Key[int]) (int, error) {
		value, _, err := perdure.Read(ctx, frozen, key)
		return value, err
	})
	assertAllCounters(t, addToAllCounters(t, live, 0), 2)
	unfreeze()
	assertAllCounters(t, reads(), 2)
	waitForBalance(t, nodes...)
	assertFreshResults(frozen)
	assertAllCounters(t, addToAllCounters(t, frozen, 1), 3)
}
