package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type stringProgram = func(*perdure.Context) (string, error)

var changedMain = perdure.NewOrchestration[perdure.None, string]("main")

func deployMain(h *testbed.Harness, program stringProgram) {
	h.Helper()
	replaceApp(h, func(h *testbed.Harness) {
		perdure.HandleOrchestration(h.App, changedMain,
			func(ctx *perdure.Context, _ perdure.None) (string, error) { return program(ctx) })
	})
}

// codeChange is a deploy while a run of original waits in pauseForMessage.
type codeChange struct {
	original, changed stringProgram
	expectedInStall   []string
	expected          string
}

func checkStallAndRollback(h *testbed.Harness, change codeChange) {
	deployMain(h, change.original)
	run := h.StartRun(changedMain, perdure.None{})
	testbed.AdvanceTime(time.Minute)
	deployMain(h, change.changed)
	raiseMessage(h, run.ID(), "go")
	testbed.AssertContains(h, h.WaitForStall(run.ID()), change.expectedInStall...)
	deployMain(h, change.original)
	h.WaitForResult(run).AssertValue(h, change.expected)
}

// pauseAfter returns a program that takes steps, and then returns the next message.
func pauseAfter(steps ...func(*perdure.Context)) stringProgram {
	return func(ctx *perdure.Context) (string, error) {
		for _, step := range steps {
			step(ctx)
		}
		return pauseForMessage(ctx), nil
	}
}

func TestRemovedOrAddedStepsStallUntilRollback(t *testing.T) {
	callActivity := func(ctx *perdure.Context) { _, _ = Double.Call(ctx, 1) }
	startActivity := func(ctx *perdure.Context) { Double.Start(ctx, 1) }
	sleep := func(ctx *perdure.Context) { ctx.Sleep(time.Second) }
	sendSignal := func(ctx *perdure.Context) { _ = AppendLine.Signal(ctx, journalKey, "line") }
	returnEarly := func(*perdure.Context) (string, error) { return "early", nil }
	returns := []string{"returns where the history goes on"}
	simulateCases(t, map[string]codeChange{
		"return before a wait": {original: pauseAfter(), changed: returnEarly, expectedInStall: returns},
		"return before a timer": {
			original:        pauseAfter(sleep),
			changed:         returnEarly,
			expectedInStall: []string{"step 1", "a timer", "has returned"},
		},
		"return before a signal": {
			original:        pauseAfter(sendSignal),
			changed:         returnEarly,
			expectedInStall: []string{"step 1", `"note"`, "has returned"},
		},
		"error before a wait": {original: pauseAfter(), changed: func(*perdure.Context) (string, error) {
			return "", ErrInjected
		}, expectedInStall: returns},
		"continue-as-new before a wait": {
			original: pauseAfter(), changed: func(ctx *perdure.Context) (string, error) {
				return changedMain.ContinueAsNew(ctx, perdure.None{})
			}, expectedInStall: returns,
		},
		"return after the last step": {
			original: pauseAfter(callActivity),
			changed: func(ctx *perdure.Context) (string, error) {
				callActivity(ctx)
				return "early", nil
			},
			expectedInStall: returns,
		},
		"removed last step": {
			original:        pauseAfter(callActivity, sleep),
			changed:         pauseAfter(callActivity),
			expectedInStall: []string{"step 2", "a timer"},
		},
		"added call": {
			original:        pauseAfter(sleep),
			changed:         pauseAfter(sleep, callActivity),
			expectedInStall: []string{"step 2", "history lacks"},
		},
		"added start": {
			original:        pauseAfter(),
			changed:         pauseAfter(startActivity),
			expectedInStall: []string{"step 1", "history lacks"},
		},
		"added signal": {
			original:        pauseAfter(),
			changed:         pauseAfter(sendSignal),
			expectedInStall: []string{"step 1", "history lacks"},
		},
	}, func(h *testbed.Harness, change codeChange) {
		change.expected = "go"
		checkStallAndRollback(h, change)
	})
}

// buildOrderChange takes step for the keys 1, 2 and 3, and after the deploy for 3, 2 and 1, as iteration over a map can.
func buildOrderChange[T any](
	step func(*perdure.Context, int) perdure.Future[T], expected string, expectedInStall ...string,
) codeChange {
	buildProgram := func(keys ...int) stringProgram {
		return func(ctx *perdure.Context) (string, error) {
			futures := make([]perdure.Future[T], len(keys))
			for _, key := range keys {
				futures[key-1] = step(ctx, key)
			}
			pauseForMessage(ctx)
			results, err := perdure.All(futures...)
			return fmt.Sprint(results), err
		}
	}
	return codeChange{
		original:        buildProgram(1, 2, 3),
		changed:         buildProgram(3, 2, 1),
		expectedInStall: expectedInStall,
		expected:        expected,
	}
}

func TestStepsInMapOrderStall(t *testing.T) {
	simulateCases(t, map[string]codeChange{
		"activities": buildOrderChange(Double.Start, "[2 4 6]", "step 1", "was 1 and is now 3"),
		"children by input": buildOrderChange(func(ctx *perdure.Context, key int) perdure.Future[string] {
			return Echo.Start(ctx, fmt.Sprint(key))
		}, "[1 2 3]", "step 1", `was "1" and is now "3"`),
		"children by id": buildOrderChange(func(ctx *perdure.Context, key int) perdure.Future[string] {
			return Echo.Start(ctx, "same", perdure.ID(fmt.Sprint("child", key)))
		}, "[same same same]", "step 1", `"child1"`, `"child3"`),
		"operations": buildOrderChange(func(ctx *perdure.Context, key int) perdure.Future[int] {
			return Deposit.Start(ctx, alice, key)
		}, "[1 3 6]", "step 1", "was 1 and is now 3"),
		"signals": buildOrderChange(func(ctx *perdure.Context, key int) (done perdure.Future[int]) {
			_ = Deposit.Signal(ctx, alice, key)
			return done
		}, "[0 0 0]", "step 1", "was 1 and is now 3"),
		"raised events": buildOrderChange(func(ctx *perdure.Context, key int) (done perdure.Future[int]) {
			_ = MessageEvent.Raise(ctx, "other", fmt.Sprint(key))
			return done
		}, "[0 0 0]", "step 1", `was "1" and is now "3"`),
	}, checkStallAndRollback)
}

// buildTimerProgram sets a timer of each of hours, in that order, pauses, and passes the timers to wait, shortest first.
func buildTimerProgram(wait func(*perdure.Context, []perdure.Future[perdure.None]) string, hours ...int) stringProgram {
	return func(ctx *perdure.Context) (string, error) {
		timers := make([]perdure.Future[perdure.None], len(hours))
		for _, hourCount := range hours {
			timers[slices.Index(slices.Sorted(slices.Values(hours)),
				hourCount)] = ctx.After(time.Duration(hourCount) * time.Hour)
		}
		pauseForMessage(ctx)
		return wait(ctx, timers), nil
	}
}

func TestRacingTimersInMapOrderStall(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		race := func(ctx *perdure.Context, timers []perdure.Future[perdure.None]) string {
			return fmt.Sprint(perdure.First(ctx, timers...))
		}
		deployMain(h, buildTimerProgram(race, 1, 2, 3))
		run := h.StartRun(changedMain, perdure.None{})
		waitUntilPaused(h, run.ID())
		deployMain(h, buildTimerProgram(race, 3, 2, 1))
		raiseMessage(h, run.ID(), "go")
		testbed.AdvanceTime(time.Hour)
		testbed.AssertContains(h, h.WaitForStall(run.ID()), "step 1", "timer")
		deployMain(h, buildTimerProgram(race, 1, 2, 3))
		h.WaitForResult(run).AssertValue(h, "0")
	})
}

// registerLabelCall calls an activity with input, and returns its result after a pause.
func registerLabelCall[I any](input I, options ...perdure.Option) func(*testbed.Harness) {
	return func(h *testbed.Harness) {
		label := h.RegisterActivity("label", func(_ context.Context, input I) (string, error) {
			return fmt.Sprint(input), nil
		}, options...)
		perdure.HandleOrchestration(h.App, changedMain, func(ctx *perdure.Context, _ perdure.None) (string, error) {
			result, err := label.Call(ctx, input)
			pauseForMessage(ctx)
			return result, err
		})
	}
}

func TestReplayAcceptsGainedAndLostFieldsAndIgnoredInputs(t *testing.T) {
	type item struct{ SKU, Color string }
	type parcel struct {
		Weight int
		Items  []item
	}
	type resizedItem struct{ SKU, Size string }
	type changedParcel struct {
		Items    []resizedItem
		Priority bool
	}
	type testCase struct {
		changed         func(*testbed.Harness)
		expectedInStall string
	}
	simulateCases(t, map[string]testCase{
		"gained and lost fields": {
			changed: registerLabelCall(changedParcel{Items: []resizedItem{{SKU: "a", Size: "XL"}}, Priority: true}),
		},
		"IgnoreInputOnReplay": {changed: registerLabelCall(parcel{Weight: 9}, perdure.IgnoreInputOnReplay())},
		"changed value in a retained field": {
			changed: registerLabelCall(changedParcel{
				Items: []resizedItem{{SKU: "b"}},
			}), expectedInStall: `Items[0].SKU was "a" and is now "b"`,
		},
	}, func(h *testbed.Harness, c testCase) {
		replaceApp(h, registerLabelCall(parcel{Weight: 2, Items: []item{{SKU: "a", Color: "red"}}}))
		run := h.StartRun(changedMain, perdure.None{})
		waitUntilPaused(h, run.ID())
		replaceApp(h, c.changed)
		raiseMessage(h, run.ID(), "go")
		if c.expectedInStall != "" {
			testbed.AssertContains(h, h.WaitForStall(run.ID()), c.expectedInStall)
			return
		}
		h.WaitForResult(run).AssertValue(h, "{2 [{a red}]}")
	})
}

func TestSequentialTimersInMapOrderStallOrKeepTheirDurations(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		startTime := time.Now()
		waitForShortest := func(ctx *perdure.Context, timers []perdure.Future[perdure.None]) string {
			_, _ = timers[0].Get()
			return ctx.Now().Sub(startTime).Round(time.Hour).String()
		}
		deployMain(h, buildTimerProgram(waitForShortest, 1, 2, 3))
		run := h.StartRun(changedMain, perdure.None{})
		waitUntilPaused(h, run.ID())
		deployMain(h, buildTimerProgram(waitForShortest, 3, 2, 1))
		raiseMessage(h, run.ID(), "go")
		testbed.AdvanceTime(4 * time.Hour)
		if h.GetInstance(run.ID()).Stalled == "" {
			h.WaitForResult(run).AssertValue(h, "1h0m0s")
		}
	})
}
