package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func buildFanOut(a perdure.Activity[int, int], count int) func(*perdure.Context, perdure.None) ([]int, error) {
	return func(ctx *perdure.Context, _ perdure.None) ([]int, error) {
		futures := make([]perdure.Future[int], count)
		for i := range futures {
			futures[i] = a.Start(ctx, i)
		}
		return perdure.All(futures...)
	}
}

func TestRunsWorkersRetriesAndRestartsShareOneLimit(t *testing.T) {
	const count, window = 5, time.Minute
	simulateOneYear(t, func(h *testbed.Harness) {
		timer := newAttemptTimer()
		request := h.RegisterActivity("request", func(_ context.Context, n int) (int, error) {
			if timer.recordAttempt()%4 == 0 {
				return 0, ErrInjected
			}
			return n, nil
		}, perdure.Limit(perdure.NewRateLimit("api", count, window)), perdure.Retry(perdure.RetryPolicy{Attempts: -1}))
		crawl := h.RegisterOrchestration("crawl", buildFanOut(request, 10))
		h.Deploy()
		testbed.StartWorker(h, h.Fixture.Client(), h.App)
		runs := []perdure.Run[[]int]{
			h.StartRun(crawl, perdure.None{}), h.StartRun(crawl, perdure.None{}), h.StartRun(crawl, perdure.None{}),
		}
		testbed.AdvanceTime(90 * time.Second)
		h.Fixture.Restart()
		for _, run := range runs {
			h.WaitForResult(run).AssertValue(h, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9})
		}

		attemptTimes := timer.GetAll()
		for i := count; i < len(attemptTimes); i++ {
			if attemptTimes[i]-attemptTimes[i-count] < window {
				h.Fatalf("more than %d deliveries in the window from %v: %v", count, attemptTimes[i-count],
					attemptTimes)
			}
		}
		if last := attemptTimes[len(attemptTimes)-1]; last > time.Duration(len(attemptTimes)/count+3)*window {
			h.Fatalf("permits went unused: %v", attemptTimes)
		}
	})
}

func TestThrottledDelaysSharedLimitAndConsumesNoAttempt(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		timer, limit := newAttemptTimer(), perdure.Limit(perdure.NewRateLimit("api", 100, time.Second))
		request := func(_ context.Context, n int) (int, error) {
			if timer.recordAttempt() == 1 {
				return 0, fmt.Errorf("status 429: %w", perdure.Throttled(time.Minute))
			}
			return n, nil
		}
		first, second := h.RegisterActivity("first", request, limit), h.RegisterActivity("second", request, limit)
		h.RunMain(func(ctx *perdure.Context) ([]int, error) {
			throttled := first.Start(ctx, 1)
			ctx.Sleep(time.Second)
			return perdure.All(throttled, second.Start(ctx, 2))
		}).AssertValue(h, []int{1, 2})
		testbed.AssertEqual(h, timer.getSeconds(), []int{0, 60, 60})
	})
}

func TestThrottledWorksWithoutLimitOverEveryTransport(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var attempts testbed.Recorder[perdure.None]
		request := h.RegisterActivity("request", func(context.Context, perdure.None) (int, error) {
			if try := attempts.Add(perdure.None{}); try > 1 {
				return try, nil
			}
			return 0, perdure.Throttled(time.Millisecond)
		})
		h.RunMain(func(ctx *perdure.Context) (int, error) {
			return request.Call(ctx, perdure.None{})
		}).AssertValue(h, 2)
	})
}

func TestRateLimitHoldsOverEveryTransport(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var served testbed.Recorder[int]
		request := h.RegisterActivity("request", func(_ context.Context, n int) (int, error) {
			return served.Add(n), nil
		},
			perdure.Limit(perdure.NewRateLimit("api", 2, day)))
		h.RunMain(func(ctx *perdure.Context) (int, error) {
			first, second := request.Start(ctx, 1), request.Start(ctx, 2)
			request.Start(ctx, 3)
			if _, err := perdure.All(first, second); err != nil {
				return 0, err
			}
			return Double.Call(ctx, 1)
		}).AssertValue(h, 2)
		testbed.AssertEqual(h, len(served.GetAll()), 2)
	})
}
