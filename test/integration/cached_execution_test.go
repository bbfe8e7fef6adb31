package integration

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// runAllSteps returns an orchestration that takes every kind of step and returns the results. It calls report for
// each step, also on replay.
func runAllSteps(report func(id string, step int, value string)) func(*perdure.Context, int) ([]string, error) {
	return func(ctx *perdure.Context, n int) (observed []string, _ error) {
		observe := func(values ...any) {
			observed = append(observed, fmt.Sprint(values...))
			report(ctx.InstanceID(), len(observed), fmt.Sprint(values, ctx.Now(), ctx.NewID()))
		}
		own := Accounts.Key(ctx.InstanceID())
		observe(Double.Call(ctx, n))
		racers := []perdure.Awaitable{
			Double.Start(ctx, 1), Echo.Start(ctx, "a"), Deposit.Start(ctx, own, n), ctx.After(time.Millisecond),
		}
		report(ctx.InstanceID(), -1, strconv.Itoa(ctx.Any(racers...)))
		observe(Withdraw.Call(ctx, own, 100))
		observe(ctx.Atomically(func() error { return ignoreValue(Deposit.Call(ctx, own, 1)) }, own, alice))
		observe(MessageEvent.Next(ctx).Get())
		observe(Deposit.Call(ctx, own, 0))
		return observed, nil
	}
}

func TestCachedAndReplayedExecutionsObserveSameValues(t *testing.T) {
	for name, options := range map[string][]perdure.WorkerOption{
		"uncached": {perdure.MaxKept(0)}, "cache size one": {perdure.MaxKept(1)}, "default": nil,
	} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				var firstSeen sync.Map
				o := h.RegisterOrchestration("allSteps", runAllSteps(func(id string, step int, value string) {
					if first, _ := firstSeen.LoadOrStore(fmt.Sprint(id, step), value); first != value {
						h.Errorf("run %s saw %s at step %d, and on replay %s", id, first, step, value)
					}
				}))
				h.Deploy(options...)
				var runs []perdure.Run[[]string]
				for range 4 {
					runs = append(runs, h.StartRun(o, 3))
				}
				for _, run := range runs {
					raiseMessage(h, run.ID(), "w")
					h.WaitForResult(run).AssertValue(h, []string{
						"6 <nil>", "0 InsufficientFunds", "<nil>", "w<nil>", "4 <nil>",
					})
					h.Must(h.App.Replay(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)))
				}
			})
		})
	}
}

func TestCachedExecutionIsNotReplayedAndReplayLogsNothing(t *testing.T) {
	for cacheSize, expectedReplays := range map[int]int{0: 4, 1: 1} {
		simulateOneYear(t, func(h *testbed.Harness) {
			var replays testbed.Recorder[perdure.None]
			run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
				replays.Add(perdure.None{})
				for range 3 {
					ctx.Log().Info("tick")
					ctx.Sleep(time.Hour)
				}
				return perdure.None{}, nil
			}, perdure.MaxKept(cacheSize))
			h.WaitForResult(run).Must(h)
			testbed.AssertEqual(h, len(replays.GetAll()), expectedReplays)
			testbed.AssertEqual(h, len(h.FindLogLines("msg=tick orchestration=main id="+run.ID())), 3)
		})
	}
}

func TestNewIDNeverRepeats(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		generator := perdure.NewOrchestration[[]string, []string]("generateIDs")
		perdure.HandleOrchestration(h.App, generator, func(ctx *perdure.Context, ids []string) ([]string, error) {
			if ids = append(ids, ctx.NewID(), ctx.NewID()); len(ids) < 6 {
				return generator.ContinueAsNew(ctx, ids)
			}
			return ids, nil
		})
		h.Deploy()
		var ids []string
		for _, id := range []string{"a", "b", "a"} {
			ids = append(ids, h.WaitForResult(h.StartRun(generator, nil, perdure.ID(id), perdure.Replace())).Must(h)...)
		}
		slices.Sort(ids)
		testbed.AssertEqual(h, len(slices.Compact(ids)), 18)
	})
}

func TestDeferredCallsOfEvictedExecutionRecordNothing(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		var unwound testbed.Recorder[perdure.None]
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			defer unwound.Add(perdure.None{})
			defer func() {
				_ = recover() // an eviction is no panic, so this cannot stop it
				ctx.Log().Info("cleaning up")
				_ = AppendLine.Signal(ctx, journalKey, "cleaned up")
				_, _ = Deposit.Call(ctx, alice, 1)
			}()
			return pauseForMessage(ctx), nil
		}, perdure.MaxKept(0))
		synctest.Wait()
		testbed.AssertEqual(h, len(unwound.GetAll()), 1)
		testbed.AssertEqual(h, readJournal(h), nil)
		testbed.AssertEqual(h, len(h.FindLogLines("cleaning up")), 0)

		raiseMessage(h, run.ID(), "go")
		h.WaitForResult(run).AssertValue(h, "go")
		testbed.AssertEqual(h, readJournal(h), []string{"cleaned up"})
		testbed.AssertEqual(h, getBalances(h), [2]int{1, 0})
		testbed.AssertEqual(h, len(h.FindLogLines("cleaning up")), 1)
	})
}

func TestNoGoroutineOutlivesItsWorkerAndClient(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy(perdure.MaxKept(2))
		for _, id := range generateNames("run", 5) {
			h.StartRun(AwaitMessage, perdure.None{}, perdure.ID(id))
			waitUntilPaused(h, id)
		}
		h.Must(h.Client.Terminate(h.Ctx, "run0004", ""))
		h.Call(Deposit, alice, 1).AssertValue(h, 1)
	})
}

func TestActivityResultCommitsWhileOrchestrationTaskIsBlocked(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		var calls testbed.Recorder[perdure.None]
		gate, charge := testbed.NewGate(), perdure.NewActivity[perdure.None, perdure.None]("charge")
		perdure.HandleActivity(h.App, charge, func(context.Context, perdure.None) (perdure.None, error) {
			calls.Add(perdure.None{})
			return perdure.None{}, nil
		})
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			_, err := charge.Call(ctx, perdure.None{})
			<-gate.Opened
			return perdure.None{}, err
		})
		testbed.AdvanceTime(time.Second)
		h.Fixture.Restart()
		gate.Open()
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, len(calls.GetAll()), 1)
	})
}
