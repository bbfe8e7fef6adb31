package integration

import (
	"context"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// readMessages returns the next count messages.
func readMessages(ctx *perdure.Context, count int) (messages []string) {
	for range count {
		messages = append(messages, ignoreError(MessageEvent.Next(ctx).Get()))
	}
	return messages
}

func TestEventsReachTheChildsNextAttempt(t *testing.T) {
	type testCase struct{ unreadCount, betweenCount int }
	simulateCases(t, map[string]testCase{
		"between attempts":           {betweenCount: 2},
		"unread by a failed attempt": {unreadCount: 2},
		"both, with a backlog":       {unreadCount: 100, betweenCount: 50},
	}, func(h *testbed.Harness, c testCase) {
		messages, startTime := generateNames("message", c.unreadCount+c.betweenCount), time.Now()
		child := h.RegisterOrchestration("child", func(ctx *perdure.Context, _ perdure.None) ([]string, error) {
			if ctx.Sleep(time.Minute); ctx.Now().Sub(startTime) < 2*time.Hour { // the first two attempts
				return nil, ErrInjected
			}
			return readMessages(ctx, len(messages)), nil
		}, perdure.Retry(perdure.RetryPolicy{Attempts: 3, First: time.Hour}))
		run := h.StartMain(func(ctx *perdure.Context) ([]string, error) {
			return child.Call(ctx, perdure.None{}, perdure.ID("child"))
		})
		testbed.AdvanceTime(time.Second)
		for _, message := range messages[:c.unreadCount] {
			raiseMessage(h, "child", message)
		}
		testbed.AdvanceTime(10 * time.Minute)
		testbed.AssertEqual(h, h.GetInstance("child").Status, perdure.Failed)
		h.Fixture.Restart()
		for _, message := range messages[c.unreadCount:] {
			raiseMessage(h, "child", message)
		}
		h.WaitForResult(run).AssertValue(h, messages)
	})
}

func TestParentsEventReachesTheChildsNextAttempt(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var attempts testbed.Recorder[perdure.None]
		check := h.RegisterActivity("check", func(context.Context, perdure.None) (perdure.None, error) {
			if attempts.Add(perdure.None{}) == 1 {
				return perdure.None{}, ErrInjected
			}
			return perdure.None{}, nil
		})
		child := h.RegisterOrchestration("child", func(ctx *perdure.Context, _ perdure.None) ([]string, error) {
			if _, err := check.Call(ctx, perdure.None{}); err != nil {
				return nil, err
			}
			return readMessages(ctx, 2), nil
		}, perdure.Retry(perdure.RetryPolicy{First: 200 * time.Millisecond}))
		run := h.StartMain(func(ctx *perdure.Context) ([]string, error) {
			future := child.Start(ctx, perdure.None{}, perdure.ID("child"))
			if err := MessageEvent.Raise(ctx, "child", pauseForMessage(ctx)); err != nil {
				return nil, err
			}
			return future.Get()
		})
		testbed.WaitUntil(h, "the first attempt has failed", func() bool {
			return h.GetInstance("child").Status == perdure.Failed || len(attempts.GetAll()) > 1
		})
		raiseMessage(h, "child", "from the client")
		raiseMessage(h, run.ID(), "from the parent")
		h.WaitForResult(run).AssertValue(h, []string{"from the client", "from the parent"})
	})
}

func checkRaiseAfterLastAttempt(h *testbed.Harness, options []perdure.Option) {
	child := h.RegisterOrchestration("child", func(*perdure.Context, perdure.None) (perdure.None, error) {
		return perdure.None{}, ErrInjected
	}, options...)
	h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
		_, _ = child.Call(ctx, perdure.None{}, perdure.ID("child"))
		ctx.Sleep(time.Hour)
		return perdure.None{}, nil
	})
	testbed.AdvanceTime(time.Minute)
	testbed.AssertErrorIs(h, perdure.Raise(h.Ctx, h.Client, MessageEvent, "child", "late"), perdure.ErrWrongStatus)
}

func TestRaiseRejectsAChildAfterItsLastAttempt(t *testing.T) {
	simulateCases(t, map[string][]perdure.Option{
		"no policy": nil,
		"Attempts":  {perdure.Retry(perdure.RetryPolicy{Attempts: 2})},
	}, checkRaiseAfterLastAttempt)
}

func TestRaiseRejectsAChildWhosePolicyEndedEarly(t *testing.T) {
	simulateCases(t, map[string][]perdure.Option{
		"If":     {perdure.Retry(perdure.RetryPolicy{If: func(error) bool { return false }})},
		"Within": {perdure.Retry(perdure.RetryPolicy{Within: 2 * time.Second})},
	}, checkRaiseAfterLastAttempt)
}
