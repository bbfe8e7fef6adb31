package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// outage holds steps that return their input, but fail with errDown for a negative one until isOver is set.
type outage struct {
	isOver              atomic.Bool
	callsAfterRewind    testbed.Recorder[int]
	plain, retried      perdure.Activity[int, int]
	child, retriedChild perdure.Orchestration[int, int]
	operation           perdure.Op[Account, int, int]
}

func registerOutage(h *testbed.Harness) *outage {
	o := new(outage)
	serve := func(_ context.Context, input int) (int, error) {
		if o.isOver.Load() {
			o.callsAfterRewind.Add(input)
		} else if input < 0 {
			return 0, fmt.Errorf("input %d: %w", input, errDown)
		}
		return input, nil
	}
	retry := perdure.Retry(perdure.RetryPolicy{Attempts: 3, First: time.Millisecond})
	o.plain, o.retried = h.RegisterActivity("plain", serve), h.RegisterActivity("retried", serve, retry)
	o.child, o.retriedChild = h.RegisterOrchestration("child", o.plain.Call), h.RegisterOrchestration("retried",
		o.plain.Call, retry)
	o.operation = perdure.NewOp[int, int](perdure.NewEntity[Account]("Account"), "serve", retry)
	perdure.HandleOp(h.App, o.operation, func(_ *Account, input int) (int, error) { return serve(h.Ctx, input) })
	return o
}

func formatResult[T any](value T, err error) (string, error) { return fmt.Sprint(value), err }

func startEach(
	ctx *perdure.Context, startStep func(*perdure.Context, int) perdure.Future[int], inputs ...int,
) (futures []perdure.Future[int]) {
	for _, input := range inputs {
		futures = append(futures, startStep(ctx, input))
	}
	return futures
}

func waitForMessage(ctx *perdure.Context, timeout time.Duration) (string, error) {
	message := MessageEvent.Next(ctx)
	if ctx.Any(message, ctx.After(timeout)) == 1 {
		return "", errDown
	}
	return message.Get()
}

type rewindCase struct {
	program func(*perdure.Context, *outage) (string, error)
	// messagesBefore are raised after the start, and messagesAfter a minute after the rewind.
	messagesBefore, messagesAfter []string
	expected                      string
	expectedCalls                 []int // after the rewind, in ascending order
}

var rewindCases = map[string]rewindCase{
	"earlier failure handled by an event": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			message := ""
			if _, err := o.plain.Call(ctx, -1); err != nil {
				message = pauseForMessage(ctx)
			}
			value, err := o.plain.Call(ctx, -2)
			return fmt.Sprint(message, value), err
		},
		messagesBefore: []string{"handled"}, expected: "handled-2", expectedCalls: []int{-2},
	},
	"earlier failure handled by a timer": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			if _, err := o.plain.Call(ctx, -1); err != nil {
				ctx.Sleep(time.Minute)
			}
			return formatResult(o.plain.Call(ctx, -2))
		},
		expected: "-2", expectedCalls: []int{-2},
	},
	"retry loop in the code": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			for attempt := 1; ; attempt++ {
				if _, err := o.plain.Call(ctx, -1); err == nil || attempt == 3 {
					return fmt.Sprint("attempt ", attempt), err
				}
				ctx.Sleep(time.Second)
			}
		},
		expected: "attempt 3", expectedCalls: []int{-1},
	},
	"fan-out with Retry": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			return formatResult(perdure.All(startEach(ctx, o.retried.Start, -3, 1, -2, 2, -1)...))
		},
		expected: "[-3 1 -2 2 -1]", expectedCalls: []int{-3, -2, -1},
	},
	"fan-out that fails during the retries of other steps": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			others := startEach(ctx, o.retried.Start, -2, 1)
			if _, err := o.plain.Call(ctx, -1); err != nil {
				return "", err
			}
			return formatResult(perdure.All(others...))
		},
		expected: "[-2 1]", expectedCalls: []int{-2, -1},
	},
	"fan-out of children and operations with Retry": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			return formatResult(perdure.All(o.retriedChild.Start(ctx, -1), o.child.Start(ctx, 1),
				o.operation.Start(ctx, alice, -2), o.child.Start(ctx, -3)))
		},
		expected: "[-1 1 -2 -3]", expectedCalls: []int{-3, -2, -1},
	},
	"error that is formatted and not wrapped": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			if _, err := o.plain.Call(ctx, -1); err != nil {
				return "", perdure.Mark(errors.New("charge: "+err.Error()), errDown)
			}
			return "charged", nil
		},
		expected: "charged", expectedCalls: []int{-1},
	},
	"wait that timed out": {
		program: func(ctx *perdure.Context, _ *outage) (string, error) {
			return waitForMessage(ctx, 10*time.Minute)
		},
		messagesAfter: []string{"approved"}, expected: "approved",
	},
	"one deadline for several events": {
		program: func(ctx *perdure.Context, _ *outage) (messages string, err error) {
			deadline := ctx.After(10 * time.Minute)
			for range 2 {
				message := MessageEvent.Next(ctx)
				if ctx.Any(message, deadline) == 1 {
					return "", errDown
				}
				messages += ignoreError(message.Get())
			}
			return messages, nil
		},
		messagesBefore: []string{"a"}, messagesAfter: []string{"b"}, expected: "ab",
	},
	"deadline that passes while the run is failed": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			future := o.plain.Start(ctx, -1)
			if ctx.Any(future, ctx.After(10*time.Minute)) == 1 {
				return "timed out", nil
			}
			return formatResult(future.Get())
		},
		expected: "-1", expectedCalls: []int{-1},
	},
	"unread events with a backlog": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			messages := readMessages(ctx, 30)
			ctx.Sleep(time.Minute)
			_, err := o.plain.Call(ctx, -1)
			if err == nil {
				messages = append(messages, readMessages(ctx, 71)...)
			}
			return fmt.Sprint(messages), err
		},
		messagesBefore: generateNames("message", 100),
		messagesAfter:  []string{"message0100"},
		expected:       fmt.Sprint(generateNames("message", 101)),
		expectedCalls:  []int{-1},
	},
	"failure after a committed transaction": {
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			_ = ctx.Atomically(func() error { return ignoreValue(Deposit.Call(ctx, alice, 5)) }, alice)
			if _, err := o.plain.Call(ctx, -1); err != nil {
				return "", err
			}
			return formatResult(Deposit.Call(ctx, alice, 0))
		},
		expected: "5", expectedCalls: []int{-1},
	},
}

func TestOneRewindCompletesTheRunOnceTheCauseIsFixed(t *testing.T) {
	for mode, cacheMode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			simulateCases(t, rewindCases, func(h *testbed.Harness, c rewindCase) { checkRewind(h, c, cacheMode) })
		})
	}
}

func checkRewind(h *testbed.Harness, c rewindCase, cacheMode perdure.WorkerOption) {
	o := registerOutage(h)
	run := h.StartMain(func(ctx *perdure.Context) (string, error) { return c.program(ctx, o) }, cacheMode)
	for _, message := range c.messagesBefore {
		raiseMessage(h, run.ID(), message)
	}
	h.WaitForResult(run).AssertErrorIs(h, errDown)
	testbed.AdvanceTime(time.Hour)
	h.Fixture.Restart()
	o.isOver.Store(true)
	h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
	testbed.AdvanceTime(time.Minute)
	for _, message := range c.messagesAfter {
		raiseMessage(h, run.ID(), message)
	}
	testbed.AssertEqual(h, h.GetInstance(run.ID()).Stalled, "")
	h.WaitForResult(run).AssertValue(h, c.expected)
	testbed.AssertEqual(h, slices.Sorted(slices.Values(o.callsAfterRewind.GetAll())), c.expectedCalls)
	h.Must(h.App.Replay(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)))
}

func TestRewindBeforeTheFixCanBeRepeated(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		o := registerOutage(h)
		c := rewindCases["fan-out of children and operations with Retry"]
		run := h.StartMain(func(ctx *perdure.Context) (string, error) { return c.program(ctx, o) })
		for _, isOver := range []bool{false, true} {
			h.WaitForResult(run).AssertErrorIs(h, errDown)
			o.isOver.Store(isOver)
			h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		}
		h.WaitForResult(run).AssertValue(h, c.expected)
		testbed.AssertEqual(h, slices.Sorted(slices.Values(o.callsAfterRewind.GetAll())), c.expectedCalls)
	})
}

func TestRewindRestartsADeadlineThatIsFirstAwaitedAfterTheFailedStep(t *testing.T) {
	c := rewindCase{
		program: func(ctx *perdure.Context, o *outage) (string, error) {
			deadline := ctx.After(10 * time.Minute)
			if _, err := o.plain.Call(ctx, -1); err != nil {
				return "", err
			}
			message := MessageEvent.Next(ctx)
			if ctx.Any(message, deadline) == 1 {
				return "", errDown
			}
			return message.Get()
		},
		messagesAfter: []string{"approved"}, expected: "approved", expectedCalls: []int{-1},
	}
	simulateOneDay(t, func(h *testbed.Harness) { checkRewind(h, c, perdure.MaxKept(0)) })
}
