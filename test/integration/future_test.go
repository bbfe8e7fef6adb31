package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestAnyReturnsEarliestCompletedFuture(t *testing.T) {
	forEachCacheSize(t, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		run := h.StartMain(func(ctx *perdure.Context) ([]int, error) {
			late, message, early := ctx.After(3*time.Hour), MessageEvent.Next(ctx), ctx.After(time.Hour)
			ctx.Sleep(day)
			return []int{ctx.Any(late, message, early), ctx.Any(late, message), ctx.Any(late), ctx.Any()}, nil
		}, cacheMode)
		testbed.AdvanceTime(2 * time.Hour)
		raiseMessage(h, run.ID(), "between")
		h.WaitForResult(run).AssertValue(h, []int{2, 1, 0, -1})
	})
}

func TestLosingWaitConsumesNoEvent(t *testing.T) {
	forEachCacheSize(t, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			timeouts := 0
			for {
				message := MessageEvent.Next(ctx)
				if ctx.Any(message, ctx.After(time.Hour)) == 0 {
					text, err := message.Get()
					return fmt.Sprint(text, timeouts), err
				}
				timeouts++
			}
		}, cacheMode)
		testbed.AdvanceTime(150 * time.Minute)
		raiseMessage(h, run.ID(), "after ")
		h.WaitForResult(run).AssertValue(h, "after 2")
	})
}

func TestUnreadEventsSurviveContinueAsNew(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		messages := generateNames("", 30)
		collector := perdure.NewOrchestration[[]string, []string]("gather")
		perdure.HandleOrchestration(h.App, collector, func(ctx *perdure.Context, received []string) ([]string, error) {
			if received = append(received, pauseForMessage(ctx)); len(received) < len(messages) {
				return collector.ContinueAsNew(ctx, received)
			}
			return received, nil
		})
		run := h.StartRun(collector, nil)
		for i, message := range messages {
			if i == 10 { // the first are carried over, and the rest race with the new executions
				h.Deploy()
			}
			raiseMessage(h, run.ID(), message)
		}
		h.WaitForResult(run).AssertValue(h, messages)
	})
}

func TestContinueAsNewRejectsOtherOrchestration(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.RunMain(func(ctx *perdure.Context) (string, error) {
			return Echo.ContinueAsNew(ctx, "")
		}).AssertErrorIs(h, perdure.ErrInvalid, "cannot continue as")
	})
}

func TestAllWaitsForEveryFutureAndReturnsFirstError(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		sleep := h.RegisterActivity("sleep", func(_ context.Context, hours int) (int, error) {
			if time.Sleep(time.Duration(hours) * time.Hour); hours < 3 {
				return 0, fmt.Errorf("%d is too short", hours)
			}
			return hours, nil
		})
		h.RunMain(func(ctx *perdure.Context) (string, error) {
			startTime := ctx.Now()
			results, err := perdure.All(sleep.Start(ctx, 4), sleep.Start(ctx, 2), sleep.Start(ctx, 1),
				sleep.Start(ctx, 3))
			return fmt.Sprint(results, err, ctx.Now().Sub(startTime)), nil
		}).AssertValue(h, "[4 0 0 3] 2 is too short 4h0m0s")
	})
}

func TestSleepSurvivesEngineRestart(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		run := h.StartMain(func(ctx *perdure.Context) (time.Duration, error) {
			startTime := ctx.Now()
			ctx.Sleep(30 * day)
			return ctx.Now().Sub(startTime), nil
		})
		testbed.AdvanceTime(10 * day)
		h.Fixture.Restart()
		h.WaitForResult(run).AssertValue(h, 30*day)
	})
}
