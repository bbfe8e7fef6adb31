package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// These tests cover cases in which a task or data could be lost silently.

func TestTransactionAbortsAfterRejectedCall(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		tanks := perdure.NewEntity[float64]("tank")
		fill := perdure.NewOp[float64, perdure.None](tanks, "fill")
		perdure.HandleOp(h.App, fill, func(level *float64, n float64) { *level += n })
		a, b := tanks.Key("a"), tanks.Key("b")
		transfer := h.RegisterOrchestration("transfer",
			func(ctx *perdure.Context, toUnlocked bool) (perdure.None, error) {
				return perdure.None{}, ctx.Atomically(func() error {
					if fill.Start(ctx, a, -30); toUnlocked {
						fill.Start(ctx, tanks.Key("not locked"), 30)
					} else {
						fill.Start(ctx, b, math.NaN())
					}
					return nil
				}, a, b)
			})
		h.Deploy()
		h.WaitForResult(h.StartRun(transfer, true)).AssertErrorIs(h, perdure.ErrInvalid, "not among the locked")
		h.WaitForResult(h.StartRun(transfer, false)).AssertErrorIs(h, perdure.ErrInvalid, "NaN")
		testbed.AssertEqual(h, h.EntityExists(a), false)
	})
}

func TestChildReplacesFinishedRunOnlyWithReplace(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		echo := h.RegisterOrchestration("same", func(_ *perdure.Context, n int) (int, error) { return n, nil })
		withoutReplace := h.RegisterOrchestration("withoutReplace", func(ctx *perdure.Context, n int) (int, error) {
			return echo.Call(ctx, n, perdure.ID("taken"))
		})
		withReplace := h.RegisterOrchestration("withReplace", func(ctx *perdure.Context, n int) (int, error) {
			return echo.Call(ctx, n, perdure.ID("taken"), perdure.Replace())
		})
		h.Deploy()
		first := h.StartRun(echo, 1, perdure.ID("taken"))
		h.WaitForResult(first).AssertValue(h, 1)
		h.WaitForResult(h.StartRun(withoutReplace, 2)).AssertErrorIs(h, perdure.ErrExists)
		h.WaitForResult(first).AssertValue(h, 1)
		h.WaitForResult(h.StartRun(withReplace, 3)).AssertValue(h, 3)
	})
}

func TestStartWorkerRejectsStateWithUnexportedField(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		type unexportedState struct{ count int }
		perdure.HandleOp(h.App,
			perdure.NewOp[perdure.None, perdure.None](perdure.NewEntity[unexportedState]("counter"),
				"add"), func(s *unexportedState) { s.count++ })
		testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, h.App)).
			AssertErrorIs(h, perdure.ErrInvalid, "field count is unexported")
	})
}

func TestTaskIsRedeliveredWhenResultCannotBeSent(t *testing.T) {
	h := newHarness(t, testbed.New(t, testbed.DurableTask, node.Config{}), time.Minute)
	var runs atomic.Int32
	var noToken atomic.Bool
	count := h.RegisterActivity("count", func(context.Context, perdure.None) (int32, error) {
		noToken.Store(runs.Add(1) == 1)
		return runs.Load(), nil
	})
	counted := h.RegisterOrchestration("counted", func(ctx *perdure.Context, _ perdure.None) (int32, error) {
		return count.Call(ctx, perdure.None{})
	})
	testbed.StartWorker(h, h.Fixture.Client(perdure.TokenSource(func(context.Context) (string, error) {
		if noToken.Swap(false) {
			return "", errors.New("token service unavailable")
		}
		return "token", nil
	})), h.App)
	h.WaitForResult(h.StartRun(counted, perdure.None{})).AssertValue(h, 2)
}

func TestContinueAsNewLoopReadsBacklogInOrderWithBoundedCarryover(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		const backlog = 300
		var loop perdure.Orchestration[int, perdure.None]
		loop = h.RegisterOrchestration("loop", func(ctx *perdure.Context, next int) (perdure.None, error) {
			if message, _ := MessageEvent.Next(ctx).Get(); message != fmt.Sprint(next) {
				return perdure.None{}, fmt.Errorf("got %s in place of %d", message, next)
			}
			if next == backlog/2 {
				ctx.Sleep(time.Second)
			}
			if next == backlog {
				return perdure.None{}, nil
			}
			return loop.ContinueAsNew(ctx, next+1)
		})
		run := h.StartRun(loop, 1)
		for i := range backlog {
			raiseMessage(h, run.ID(), fmt.Sprint(i+1))
		}
		h.Deploy()
		testbed.AdvanceTime(time.Millisecond)
		history := testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)
		if history[2].Kind != "eventRaised" || history[18].Kind == "eventRaised" {
			h.Errorf("expected 16 backlog events in the first orchestration task: %v", history[:20])
		}
		testbed.AdvanceTime(time.Minute)
		h.WaitForResult(run).Must(h)
	})
}
