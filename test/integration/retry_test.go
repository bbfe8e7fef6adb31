package integration

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// attemptTimer records the time of each attempt, relative to startTime.
type attemptTimer struct {
	testbed.Recorder[time.Duration]
	startTime time.Time
}

func newAttemptTimer() *attemptTimer { return &attemptTimer{startTime: time.Now()} }

func (s *attemptTimer) recordAttempt() (attempt int) { return s.Add(time.Since(s.startTime)) }

func (s *attemptTimer) getSeconds() (all []int) {
	for _, recordAttempt := range s.GetAll() {
		all = append(all, int(recordAttempt/time.Second))
	}
	return all
}

func TestRetryPolicyDeterminesAttemptTimes(t *testing.T) {
	type policy = perdure.RetryPolicy
	isErrFunds := func(err error) bool { return errors.Is(err, ErrFunds) }
	for name, c := range map[string]struct {
		policy  policy
		err     error
		seconds []int
	}{
		"defaults": {policy{}, ErrInjected, []int{0, 1, 3, 7, 15}},
		"capped": {
			policy{First: 2 * time.Second, Factor: 3, Longest: 10 * time.Second}, ErrInjected, []int{0, 2, 8, 18, 28},
		},
		"within":            {policy{Attempts: -1, Within: 31 * time.Second}, ErrInjected, []int{0, 1, 3, 7, 15, 31}},
		"matched by If":     {policy{Attempts: 2, If: isErrFunds}, ErrFunds, []int{0, 1}},
		"not matched by If": {policy{If: isErrFunds}, ErrInjected, []int{0}},
		"permanent":         {policy{}, perdure.Permanent(ErrInjected), []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				timer := newAttemptTimer()
				flaky := h.RegisterActivity("flaky", func(context.Context, perdure.None) (perdure.None, error) {
					timer.recordAttempt()
					return perdure.None{}, fmt.Errorf("wrapped: %w", c.err)
				}, perdure.Retry(c.policy))
				h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
					return flaky.Call(ctx, perdure.None{})
				}).AssertError(h, "wrapped: "+c.err.Error())
				testbed.AssertEqual(h, timer.getSeconds(), c.seconds)
			})
		})
	}
}

func TestRetriesContinueWhileCodeWaitsForOtherStep(t *testing.T) {
	forEachCacheSize(t, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		timer := newAttemptTimer()
		flaky := h.RegisterActivity("flaky", func(context.Context, perdure.None) (int, error) {
			if timer.recordAttempt() < 3 {
				return 0, ErrInjected
			}
			return 42, nil
		}, perdure.Retry(perdure.RetryPolicy{}))
		h.WaitForResult(h.StartMain(func(ctx *perdure.Context) (int, error) {
			future := flaky.Start(ctx, perdure.None{})
			ctx.Sleep(day)
			return future.Get()
		}, cacheMode)).AssertValue(h, 42)
		testbed.AssertEqual(h, timer.getSeconds(), []int{0, 1, 3})
	})
}

func TestOperationsAndChildrenAreRetried(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		retry := perdure.Retry(perdure.RetryPolicy{})
		retriedWithdraw := perdure.NewOp[int, int](perdure.NewEntity[Account]("account"), "withdraw", retry)
		child := h.RegisterOrchestration("child", func(ctx *perdure.Context, n int) (int, error) {
			return Withdraw.Call(ctx, bob, n)
		}, retry)
		h.Signal(Deposit, alice, 10, perdure.Delay(2*time.Second))
		h.Signal(Deposit, bob, 10, perdure.Delay(5*time.Second))
		h.RunMain(func(ctx *perdure.Context) ([]int, error) {
			return perdure.All(retriedWithdraw.Start(ctx, alice, 1), child.Start(ctx, 2))
		}).AssertValue(h, []int{9, 8})
	})
}

func TestTimeoutEndsEachAttempt(t *testing.T) {
	for name, hang := range map[string]func(context.Context){
		"honoring its context": func(ctx context.Context) { <-ctx.Done() },
		"ignoring its context": func(context.Context) { time.Sleep(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				timer := newAttemptTimer()
				slow := h.RegisterActivity("slow", func(ctx context.Context, _ perdure.None) (perdure.None, error) {
					timer.recordAttempt()
					hang(ctx)
					return perdure.None{}, ctx.Err()
				}, perdure.Timeout(time.Minute), perdure.Retry(perdure.RetryPolicy{Attempts: 2}))
				h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
					return slow.Call(ctx, perdure.None{})
				}).AssertErrorIs(h, perdure.ErrTimeout, "1m0s")
				testbed.AssertEqual(h, timer.getSeconds(), []int{0, 61})
				testbed.AdvanceTime(time.Hour)
			})
		})
	}
}

func TestQueueTimeDoesNotCountTowardsTimeout(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		sleep := h.RegisterActivity("sleep", func(_ context.Context, n int) (int, error) {
			time.Sleep(50 * time.Second)
			return n, nil
		}, perdure.Timeout(time.Minute))
		h.WaitForResult(h.StartMain(func(ctx *perdure.Context) ([]int, error) {
			return perdure.All(sleep.Start(ctx, 1), sleep.Start(ctx, 2), sleep.Start(ctx, 3))
		}, perdure.MaxActivities(1))).AssertValue(h, []int{1, 2, 3})
	})
}
