package integration

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func doubleThenPause(ctx *perdure.Context, _ perdure.None) (int, error) {
	n, err := Double.Call(ctx, 21)
	pauseForMessage(ctx)
	return n, err
}

func TestNondeterminismOrPanicStallsRunUntilRedeploy(t *testing.T) {
	for name, c := range map[string]struct {
		code           func(*perdure.Context, perdure.None) (int, error)
		expectedValues []string
	}{
		"another step": {
			func(ctx *perdure.Context, _ perdure.None) (int, error) { return Deposit.Call(ctx, alice, 1) },
			[]string{"step 1", `the activity "double"`, `the operation "deposit" on @account@alice`},
		},
		"an early return": {
			func(*perdure.Context, perdure.None) (int, error) { return 0, nil },
			[]string{"step 1", `"double"`, "has returned"},
		},
		"a panic": {
			func(*perdure.Context, perdure.None) (int, error) { panic("oops") },
			[]string{"panicked: oops", "stall_test.go"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				redeploy := func(
					code func(*perdure.Context, perdure.None) (int, error),
				) perdure.Orchestration[perdure.None, int] {
					h.App = newApp()
					defer h.Deploy()
					return h.RegisterOrchestration("main", code)
				}
				run := h.StartRun(redeploy(doubleThenPause), perdure.None{})
				waitUntilPaused(h, run.ID())

				redeploy(c.code)
				raiseMessage(h, run.ID(), "go")
				testbed.AssertContains(h, h.WaitForStall(run.ID()), c.expectedValues...)
				testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Running)
				h.WaitForResult(h.StartRun(Echo, "others go on")).AssertValue(h, "others go on")

				redeploy(doubleThenPause)
				h.WaitForResult(run).AssertValue(h, 42)
				testbed.AssertEqual(h, h.GetInstance(run.ID()).Stalled, "")
				testbed.AssertEqual(h, h.EntityExists(alice), false)
			})
		})
	}
}

func TestWatchdogLogsBlockedOrchestrationTask(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		gate := testbed.NewGate()
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			ctx.Sleep(day)
			return perdure.None{}, gate.Wait(h.Ctx)
		})
		gate.WaitForEntry(h)
		testbed.AssertEqual(h, len(h.FindLogLines("is blocked")), 0)
		testbed.AdvanceTime(10 * time.Second)
		testbed.AssertContains(h, strings.Join(h.FindLogLines("is blocked"), ""), run.ID())
		gate.Open()
		h.WaitForResult(run).Must(h)
	})
}

func TestReplayChecksCodeAgainstASavedHistory(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		run := h.StartMain(func(ctx *perdure.Context) (int, error) { return doubleThenPause(ctx, perdure.None{}) })
		raiseMessage(h, run.ID(), "go")
		h.WaitForResult(run).AssertValue(h, 42)
		var saved perdure.History
		h.Must(json.Unmarshal(
			testbed.NewResult(json.Marshal(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h))).Must(h),
			&saved,
		))
		h.Must(h.App.Replay(saved))

		h.App = newApp()
		testbed.AssertError(h, h.App.Replay(saved), `no code for orchestration "main"`)
		h.RegisterOrchestration("main", func(ctx *perdure.Context, _ perdure.None) (string, error) {
			return Echo.Call(ctx, "")
		})
		testbed.AssertError(h, h.App.Replay(saved), "step 1", `"double"`, `"echo"`)
	})
}
