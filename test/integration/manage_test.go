package integration

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestInstanceReflectsRunLifecycle(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		o := h.RegisterOrchestration("main", func(ctx *perdure.Context, n int) (int, error) {
			ctx.Sleep(time.Hour)
			return n + 1, ctx.SetStatus(map[string]int{"done": 100})
		}, perdure.Version("1"))
		h.Deploy()
		now, tags := time.Now().UTC(), map[string]string{"team": "x"}
		h.StartRun(o, 1, perdure.ID("r"), perdure.Tags(tags), perdure.Delay(time.Hour))
		testbed.AssertEqual(h, h.GetInstance("r").Status, perdure.Pending)
		testbed.AssertEqual(h, testbed.NewResult(h.Client.WaitStarted(h.Ctx, "r")).Must(h).Status, perdure.Running)
		testbed.NewResult(h.Client.WaitEnded(h.Ctx, "r")).AssertValue(h, perdure.Instance{
			ID: "r", Name: "main", Version: "1", Status: perdure.Completed, Tags: tags,
			Created: now, Scheduled: now.Add(time.Hour), Updated: now.Add(2 * time.Hour), Ended: now.Add(2 * time.Hour),
			Input: []byte("1"), Output: []byte("2"), CustomStatus: []byte(`{"done":100}`),
		})
	})
}

func startParentAndChild(h *testbed.Harness) (parent, child string) {
	run := h.StartMain(func(ctx *perdure.Context) (string, error) {
		return AwaitMessage.Call(ctx, perdure.None{}, perdure.ID("child"))
	})
	waitUntilPaused(h, "child")
	return run.ID(), "child"
}

func TestTerminateKeepsChildrenRunning(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		parent, child := startParentAndChild(h)
		h.Must(h.Client.Terminate(h.Ctx, parent, "no longer needed"))
		h.WaitForResult(perdure.NewOrchestration[perdure.None, string]("main").Run(h.Client, parent)).
			AssertErrorIs(h, perdure.ErrTerminated, "no longer needed")
		raiseMessage(h, child, "alive")
		h.WaitForResult(AwaitMessage.Run(h.Client, child)).AssertValue(h, "alive")
		h.Must(h.Client.Terminate(h.Ctx, child, "too late"))
		testbed.AssertEqual(h, h.GetInstance(child).Status, perdure.Completed)
	})
}

func TestRecursiveTerminateAndPurgeReachChildren(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		parent, child := startParentAndChild(h)
		testbed.NewResult(h.Client.Purge(h.Ctx, parent)).AssertErrorIs(h, perdure.ErrWrongStatus)
		h.Must(h.Client.Terminate(h.Ctx, parent, "", perdure.Recursive()))
		h.WaitForResult(AwaitMessage.Run(h.Client, child)).AssertErrorIs(h, perdure.ErrTerminated)
		testbed.NewResult(h.Client.Purge(h.Ctx, parent, perdure.Recursive())).AssertValue(h, 2)
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{}), nil)
	})
}

func TestTerminateAllReturnsSkippedIDs(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		locking := startHolder(h, lockBoth).ID()
		h.WaitForResult(h.StartRun(Echo, "", perdure.ID("done"))).Must(h)
		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("live"))
		testbed.NewResult(h.Client.TerminateAll(h.Ctx, []string{"unknown", "done", "live", locking}, "")).
			AssertValue(h, []string{"unknown", "done", locking})
		testbed.AssertEqual(h, h.GetInstance("live").Status, perdure.Terminated)
	})
}

func TestSuspendedRunWaitsForResume(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		run := h.StartRun(AwaitMessage, perdure.None{})
		waitUntilPaused(h, run.ID())
		h.Must(h.Client.Suspend(h.Ctx, run.ID(), "audit"))
		raiseMessage(h, run.ID(), "kept")
		h.WaitForResult(h.StartRun(Echo, "a later run has completed")).Must(h)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Suspended)
		h.Must(h.Client.Resume(h.Ctx, run.ID(), ""))
		h.WaitForResult(run).AssertValue(h, "kept")
	})
}

func TestRewindRepeatsOnlyWhatFailed(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var steps testbed.Recorder[string]
		step := h.RegisterActivity("step", func(_ context.Context, name string) (string, error) {
			if steps.Add(name) == 2 {
				return "", ErrInjected
			}
			return name, nil
		})
		child := h.RegisterOrchestration("child", step.Call)
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			first, _ := step.Call(ctx, "a")
			second, err := child.Call(ctx, "b")
			return first + second, err
		})
		h.WaitForResult(run).AssertErrorIs(h, ErrInjected)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), "fixed"))
		h.WaitForResult(run).AssertValue(h, "ab")
		testbed.AssertEqual(h, steps.GetAll(), []string{"a", "b", "b"})
		h.Must(h.App.Replay(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)))
		testbed.AssertErrorIs(h, h.Client.Rewind(h.Ctx, run.ID(), ""), perdure.ErrWrongStatus)
	})
}

func TestRestartRunsSameInputAgain(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		pay := h.RegisterOrchestration("pay", func(ctx *perdure.Context, n int) (int, error) {
			return Deposit.Call(ctx, alice, n)
		})
		h.Deploy()
		run := h.StartRun(pay, 5)
		h.WaitForResult(run).AssertValue(h, 5)
		h.Must(h.Client.Restart(h.Ctx, run.ID()))
		h.WaitForResult(run).AssertValue(h, 10)
		h.WaitForResult(pay.Run(h.Client, testbed.NewResult(h.Client.RestartAsNew(h.Ctx, run.ID())).Must(h))).
			AssertValue(h, 15)
		h.WaitForResult(run).AssertValue(h, 10)
	})
}

func TestPurgeDeletesOnlySelectedFinishedRuns(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		for _, id := range []string{"a", "b", "c", "d", "fail"} {
			h.WaitForResult(h.StartRun(Echo, id, perdure.ID(id)))
		}
		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("live"))
		testbed.NewResult(h.Client.Purge(h.Ctx, "a")).AssertValue(h, 1)
		testbed.NewResult(h.Client.PurgeAll(h.Ctx, []string{"a", "b", "live"})).AssertValue(h, 1)
		testbed.NewResult(h.Client.PurgeWhere(h.Ctx, perdure.PurgeFilter{Statuses: []perdure.Status{perdure.Failed}})).
			AssertValue(h, 1)
		testbed.NewResult(h.Client.PurgeWhere(h.Ctx, perdure.PurgeFilter{CreatedTo: time.Now().Add(-day)})).
			AssertValue(h, 0)
		testbed.NewResult(h.Client.PurgeWhere(h.Ctx, perdure.PurgeFilter{})).AssertValue(h, 2)
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{}), []string{"live"})

		h.Call(Deposit, alice, 1).Must(h)
		testbed.NewResult(h.Client.Purge(h.Ctx, alice.ID())).AssertValue(h, 1)
		testbed.AssertEqual(h, h.EntityExists(alice), false)
	})
}

func TestHubsAreIsolated(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		other := &testbed.Harness{T: h.T, Ctx: h.Ctx, App: newApp(), Client: h.Fixture.Client(perdure.Hub("other"))}
		for i, hub := range []*testbed.Harness{h, other} {
			hub.Deploy()
			hub.WaitForResult(hub.StartRun(Echo, strconv.Itoa(i), perdure.ID("same"))).AssertValue(h, strconv.Itoa(i))
			hub.Call(Deposit, alice, 1).AssertValue(h, 1)
		}
	})
}
