package integration

import (
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const goroutineAdvice = "use Start with perdure.All"

func runOnGoroutineAndWait(step func(*perdure.Context)) stringProgram {
	return func(ctx *perdure.Context) (string, error) {
		var group sync.WaitGroup
		group.Go(func() { step(ctx) })
		group.Wait()
		return "unnoticed", nil
	}
}

func TestEveryStepOnAnotherGoroutineStalls(t *testing.T) {
	simulateCases(t, map[string]func(*perdure.Context){
		"activity":    func(ctx *perdure.Context) { _, _ = Double.Call(ctx, 1) },
		"child":       func(ctx *perdure.Context) { _, _ = Echo.Call(ctx, "a") },
		"operation":   func(ctx *perdure.Context) { _, _ = Deposit.Call(ctx, alice, 1) },
		"signal":      func(ctx *perdure.Context) { _ = Deposit.Signal(ctx, alice, 1) },
		"sleep":       func(ctx *perdure.Context) { ctx.Sleep(time.Second) },
		"event":       func(ctx *perdure.Context) { _, _ = MessageEvent.Next(ctx).Get() },
		"race":        func(ctx *perdure.Context) { ctx.Any(MessageEvent.Next(ctx), MessageEvent.Next(ctx)) },
		"raise":       func(ctx *perdure.Context) { _ = MessageEvent.Raise(ctx, "other", "a") },
		"lock":        func(ctx *perdure.Context) { _, _ = ctx.Lock(alice) },
		"transaction": func(ctx *perdure.Context) { _ = ctx.Atomically(func() error { return nil }, alice) },
		"id":          func(ctx *perdure.Context) { ctx.NewID() },
		"status":      func(ctx *perdure.Context) { _ = ctx.SetStatus(1) },
		"endless loop": func(ctx *perdure.Context) {
			for {
				ctx.Sleep(time.Second)
			}
		},
	}, func(h *testbed.Harness, step func(*perdure.Context)) {
		deployMain(h, runOnGoroutineAndWait(step))
		run := h.StartRun(changedMain, perdure.None{})
		testbed.AssertContains(h, h.WaitForStall(run.ID()), "another goroutine", goroutineAdvice, "goroutine_test.go")
		testbed.AssertEqual(h, h.EntityExists(alice), false)
		deployMain(h, func(*perdure.Context) (string, error) { return "fixed", nil })
		h.WaitForResult(run).AssertValue(h, "fixed")
	})
}

func TestFutureReadOnAnotherGoroutineStallsOnlyItsRun(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		deployMain(h, func(ctx *perdure.Context) (string, error) {
			future, results := Echo.Start(ctx, "a"), make(chan string)
			go func() { results <- ignoreError(future.Get()) }()
			return <-results, nil
		})
		run := h.StartRun(changedMain, perdure.None{})
		testbed.AssertContains(h, h.WaitForStall(run.ID()), goroutineAdvice)
		h.WaitForResult(h.StartRun(Echo, "other run")).AssertValue(h, "other run")
	})
}

func TestStepOnAGoroutineThatOutlivesItsTaskStalls(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		release := make(chan perdure.None)
		deployMain(h, func(ctx *perdure.Context) (string, error) {
			go func() {
				<-release
				_ = Deposit.Signal(ctx, alice, 1)
			}()
			return pauseForMessage(ctx), nil
		})
		run := h.StartRun(changedMain, perdure.None{})
		waitUntilPaused(h, run.ID())
		close(release)
		testbed.AssertContains(h, h.WaitForStall(run.ID()), goroutineAdvice)
		raiseMessage(h, run.ID(), "go")
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Running)
	})
}

func TestGoroutineThatBlocksItsOrchestrationStallsAfterTheWatchdog(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		results := make(chan string)
		defer close(results)
		deployMain(h, func(ctx *perdure.Context) (string, error) {
			go func() {
				if result, err := Echo.Call(ctx, "a"); err == nil {
					results <- result
				}
			}()
			return <-results, nil
		})
		testbed.AssertContains(h, h.WaitForStall(h.StartRun(changedMain, perdure.None{}).ID()), goroutineAdvice)
	})
}

func TestGoroutineStallDoesNotAffectALaterRunWithTheSameID(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		deployMain(h, runOnGoroutineAndWait(func(ctx *perdure.Context) { ctx.Sleep(time.Second) }))
		h.WaitForStall(h.StartRun(changedMain, perdure.None{}, perdure.ID("job")).ID())
		h.Must(h.Client.Terminate(h.Ctx, "job", ""))
		testbed.NewResult(h.Client.Purge(h.Ctx, "job")).AssertValue(h, 1)
		run := h.StartRun(Echo, "unrelated", perdure.ID("job"))
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.GetInstance("job").Stalled, "")
		h.WaitForResult(run).AssertValue(h, "unrelated")
	})
}
