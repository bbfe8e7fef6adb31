package integration

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// registerBlockingActivity returns a program that calls an activity which records its ActivityInfo in calls,
// blocks on gate, and returns its delivery count.
func registerBlockingActivity(
	h *testbed.Harness, gate testbed.Gate, calls *testbed.Recorder[perdure.ActivityInfo],
) func(*perdure.Context) (int, error) {
	held := h.RegisterActivity("held", func(ctx context.Context, _ perdure.None) (int, error) {
		return calls.Add(perdure.CurrentActivity(ctx)), gate.Wait(ctx)
	})
	return func(ctx *perdure.Context) (int, error) { return held.Call(ctx, perdure.None{}) }
}

func TestStopDrainsRunningTasksAndAcceptsNoMore(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		var calls testbed.Recorder[perdure.ActivityInfo]
		gate := testbed.NewGate()
		run := h.StartMain(registerBlockingActivity(h, gate, &calls), perdure.DrainTimeout(time.Hour))
		gate.WaitForEntry(h)
		startTime := time.Now()
		time.AfterFunc(time.Minute, gate.Open)
		h.Signal(Deposit, alice, 1, perdure.Delay(time.Second))
		h.Worker.Stop()
		testbed.AssertEqual(h, time.Since(startTime), time.Minute)
		testbed.AssertEqual(h, h.EntityExists(alice), false)

		h.Deploy()
		h.WaitForResult(run).AssertValue(h, 1)
	})
}

func TestTaskCompletedDuringDrainCountsOverEveryTransport(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var calls testbed.Recorder[perdure.ActivityInfo]
		gate := testbed.NewGate()
		run := h.StartMain(registerBlockingActivity(h, gate, &calls), perdure.DrainTimeout(time.Hour))
		gate.WaitForEntry(h)
		go gate.Open()
		h.Deploy()
		h.WaitForResult(run).AssertValue(h, 1)
	})
}

func TestInterruptedActivityIsCanceledAndRedeliveredAsSameCall(t *testing.T) {
	for name, interrupt := range map[string]func(*testbed.Harness){
		"the worker stops":    func(h *testbed.Harness) { h.Deploy() },
		"the engine restarts": func(h *testbed.Harness) { h.Fixture.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				var calls testbed.Recorder[perdure.ActivityInfo]
				gate := testbed.NewGate()
				run := h.StartMain(registerBlockingActivity(h, gate, &calls))
				gate.WaitForEntry(h)
				interrupt(h)
				gate.WaitForEntry(h)
				gate.Open()
				h.WaitForResult(run).AssertValue(h, 2)
				seen := calls.GetAll()
				testbed.AssertEqual(h, seen[0], seen[1])
				testbed.AssertEqual(h, seen[0].InstanceID, run.ID())
			})
		})
	}
}

func TestStopAbandonsHandlerThatIgnoresContext(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		var attempts testbed.Recorder[perdure.None]
		ignoreContext := h.RegisterActivity("ignoreContext", func(context.Context, perdure.None) (int, error) {
			try := attempts.Add(perdure.None{})
			time.Sleep(time.Duration(try) * time.Hour)
			return try, nil
		})
		run := h.StartMain(func(ctx *perdure.Context) (int, error) { return ignoreContext.Call(ctx, perdure.None{}) })
		synctest.Wait()
		h.Deploy()
		testbed.AssertEqual(h, len(h.FindLogLines("drain timeout exceeded")), 1)
		h.WaitForResult(run).AssertValue(h, 2) // the first worker's result arrives earlier, and is rejected
	})
}

func TestMaxActivitiesLimitsConcurrency(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		timer := newAttemptTimer()
		sleep := h.RegisterActivity("sleep", func(context.Context, int) (int, error) {
			defer time.Sleep(time.Second)
			return timer.recordAttempt(), nil
		})
		sleeps := h.RegisterOrchestration("sleeps", buildFanOut(sleep, 5))
		h.Deploy(perdure.MaxActivities(2))
		h.WaitForResult(h.StartRun(sleeps, perdure.None{})).Must(h)
		testbed.AssertEqual(h, timer.getSeconds(), []int{0, 0, 1, 1, 2})
	})
}

func TestTaskIsRoutedToWorkerWithHandler(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		h.App, h.Worker = perdure.NewApp(), nil
		h.RunMain(func(ctx *perdure.Context) ([]int, error) {
			return perdure.All(Double.Start(ctx, 2), Deposit.Start(ctx, alice, 5))
		}).AssertValue(h, []int{4, 5})
	})
}

func TestPoisonTaskIsParkedUntilRetried(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		var calls testbed.Recorder[perdure.ActivityInfo]
		gate := testbed.NewGate()
		code := registerBlockingActivity(h, gate, &calls)
		run := h.StartRun(
			h.RegisterOrchestration("main",
				func(ctx *perdure.Context, _ perdure.None) (int, error) { return code(ctx) }),
			perdure.None{},
		)
		for range 10 {
			crashingClient := h.Fixture.Client()
			testbed.StartWorker(h, crashingClient, h.App)
			testbed.AdvanceTime(0)
			for range 600 {
				if len(gate.Entered) > 0 {
					<-gate.Entered
					break
				}
				testbed.AdvanceTime(time.Second)
			}
			h.Must(crashingClient.Close())
		}
		h.Deploy()
		parked := func(p perdure.ParkedWork) string { return p.ID + " " + p.Kind + " " + p.Name }
		testbed.AssertEqual(h, testbed.Collect(h, h.Client.Parked(h.Ctx), parked),
			[]string{run.ID() + " activity held"})
		testbed.AssertEqual(h, h.GetWaits(run.ID()), []perdure.Wait{
			{Kind: perdure.WaitActivity, Name: "held", Parked: true},
		})

		gate.Open()
		h.Must(h.Client.RetryParked(h.Ctx, run.ID()))
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, testbed.Collect(h, h.Client.Parked(h.Ctx), parked), nil)
	})
}

func TestActivityThatLocksOSThreadDoesNotCrashProcess(t *testing.T) {
	h := newHarness(t, testbed.New(t, testbed.Embedded, node.Config{}), time.Minute)
	lockThread := perdure.NewActivity[int, int]("pin")
	perdure.HandleActivity(h.App, lockThread, func(_ context.Context, n int) (int, error) {
		runtime.LockOSThread()
		return n + 1, nil
	})
	h.RunMain(func(ctx *perdure.Context) (n int, err error) {
		for range 5 {
			n, err = lockThread.Call(ctx, n)
		}
		return n, err
	}).AssertValue(h, 5)
}
