package integration

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var errDown = perdure.NewError("Down")

// flakyService registers activities that record their calls, and that can fail while down is set.
type flakyService struct {
	h     *testbed.Harness
	down  atomic.Bool
	calls testbed.Recorder[string]
}

func newFlakyService(h *testbed.Harness) *flakyService {
	s := &flakyService{h: h}
	s.down.Store(true)
	return s
}

func (s *flakyService) registerActivity(
	name string, failsDuringOutage bool,
) perdure.Activity[perdure.None, perdure.None] {
	return s.h.RegisterActivity(name, func(context.Context, perdure.None) (perdure.None, error) {
		if s.calls.Add(name); failsDuringOutage && s.down.Load() {
			return perdure.None{}, errDown
		}
		return perdure.None{}, nil
	})
}

func TestRewindOfChildThenParentRepeatsStepOnce(t *testing.T) {
	for name, delay := range map[string]time.Duration{
		"while the child runs": time.Minute, "after it has completed": 2 * time.Hour,
	} {
		t.Run(name, func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				s := newFlakyService(h)
				charge, ship := s.registerActivity("charge", false), s.registerActivity("ship", true)
				child := h.RegisterOrchestration("order",
					func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
						if _, err := charge.Call(ctx, perdure.None{}); err != nil {
							return perdure.None{}, err
						}
						_, err := ship.Call(ctx, perdure.None{})
						if err == nil {
							ctx.Sleep(time.Hour)
						}
						return perdure.None{}, err
					})
				run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
					return child.Call(ctx, perdure.None{}, perdure.ID("child"))
				})
				h.WaitForResult(run).AssertErrorIs(h, errDown)

				s.down.Store(false)
				h.Must(h.Client.Rewind(h.Ctx, "child", ""))
				testbed.AdvanceTime(delay)
				h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
				testbed.AdvanceTime(2 * time.Hour)
				h.WaitForResult(run).Must(h)
				testbed.AssertEqual(h, s.calls.GetAll(), []string{"charge", "ship", "ship"})
			})
		})
	}
}

func TestRewindKeepsHandledFailure(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		s := newFlakyService(h)
		card := s.registerActivity("card", true)
		invoice := s.registerActivity("invoice", false)
		ship := s.registerActivity("ship", true)
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			if _, err := card.Call(ctx, perdure.None{}); err != nil {
				if _, err := invoice.Call(ctx, perdure.None{}); err != nil {
					return perdure.None{}, err
				}
			}
			return ship.Call(ctx, perdure.None{})
		})
		h.WaitForResult(run).AssertErrorIs(h, errDown)

		s.down.Store(false)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, s.calls.GetAll(), []string{"card", "invoice", "ship", "ship"})
	})
}

func TestRewindRepeatsStepThatFailedAfterRunFailed(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		s := newFlakyService(h)
		fast := s.registerActivity("quick", true)
		slow := h.RegisterActivity("slow", func(context.Context, perdure.None) (perdure.None, error) {
			if <-time.After(time.Second); s.down.Load() {
				return perdure.None{}, errDown
			}
			return perdure.None{}, nil
		})
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			later := slow.Start(ctx, perdure.None{})
			if _, err := fast.Call(ctx, perdure.None{}); err != nil {
				return perdure.None{}, err
			}
			return later.Get()
		})
		h.WaitForResult(run).AssertErrorIs(h, errDown)
		testbed.AdvanceTime(2 * time.Second)

		s.down.Store(false)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		h.WaitForResult(run).Must(h)
	})
}

// With the first result left in the history, the replay would start "next" under the step number of the back-off timer.
func TestRewindDeliversLaterResultsAfterRecordedRetries(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		s := newFlakyService(h)
		failAfter := func(
			name string, delay time.Duration, failsDuringOutage bool, options ...perdure.Option,
		) perdure.Activity[perdure.None, perdure.None] {
			return h.RegisterActivity(name, func(context.Context, perdure.None) (perdure.None, error) {
				if time.Sleep(delay); failsDuringOutage && s.down.Load() {
					return perdure.None{}, errDown
				}
				return perdure.None{}, nil
			}, options...)
		}
		first, second := failAfter("first", time.Second, true), failAfter("second", 2*time.Second, false)
		retried, next := failAfter("retried", 3*time.Second, true,
			perdure.Retry(perdure.RetryPolicy{Attempts: 2})), s.registerActivity("next", false)
		run := h.StartMain(func(ctx *perdure.Context) (_ perdure.None, err error) {
			window := []perdure.Future[perdure.None]{
				first.Start(ctx, perdure.None{}), second.Start(ctx, perdure.None{}),
				retried.Start(ctx, perdure.None{}),
			}
			for startedNext := false; len(window) > 0; {
				index := perdure.First(ctx, window...)
				_, callErr := window[index].Get()
				window = slices.Delete(window, index, index+1)
				if err = errors.Join(err, callErr); err == nil && !startedNext {
					window, startedNext = append(window, next.Start(ctx, perdure.None{})), true
				}
			}
			return perdure.None{}, err
		})
		h.WaitForResult(run).AssertErrorIs(h, errDown)

		s.down.Store(false)
		h.Must(h.Client.Rewind(h.Ctx, run.ID(), ""))
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Completed)
		testbed.AssertEqual(h, s.calls.GetAll(), []string{"next"})
	})
}
