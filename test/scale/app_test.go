//go:build linux

package scale_test

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type none = perdure.None

var (
	counters  = perdure.NewEntity[int]("Counter")
	add       = perdure.NewOp[int, int](counters, "add")
	addLength = perdure.NewOp[string, int](counters, "weigh")

	small   = perdure.NewOrchestration[none, int]("Small")
	sleeper = perdure.NewOrchestration[none, none]("Sleeper")
	fanOut  = perdure.NewOrchestration[int, int]("FanOut")
	holder  = perdure.NewOrchestration[none, none]("Holder")
	waiter  = perdure.NewOrchestration[none, int]("Waiter")

	step    = perdure.NewActivity[int, int]("Step")
	branch  = perdure.NewActivity[int, int]("Branch")
	release = perdure.NewEvent[none]("Release")

	hotEntity = counters.Key("hot")
)

// progress counts the runs that have reached their blocking step, and those that have passed it.
type progress struct {
	waiting, passed atomic.Int64
}

// startWorker starts one worker for both the load and the latency probes. Sleeping runs wake at due.
func (s *monitoredServer) startWorker(due time.Time) *progress {
	app, p := perdure.NewApp(), new(progress)
	perdure.HandleOp(app, add, func(sum *int, n int) int { *sum += n; return *sum })
	perdure.HandleOp(app, addLength, func(sum *int, text string) int { *sum += len(text); return *sum })
	echo := func(_ context.Context, n int) (int, error) { return n, nil }
	perdure.HandleActivity(app, step, echo)
	perdure.HandleActivity(app, branch, echo)
	perdure.HandleOrchestration(
		app,
		small,
		func(ctx *perdure.Context, _ none) (int, error) { return step.Call(ctx, 1) },
	)
	perdure.HandleOrchestration(app, sleeper, func(ctx *perdure.Context, _ none) (none, error) {
		p.waiting.Add(1)
		ctx.Sleep(due.Sub(ctx.Now()))
		p.passed.Add(1)
		return none{}, nil
	})
	perdure.HandleOrchestration(app, fanOut, func(ctx *perdure.Context, width int) (int, error) {
		branches := make([]perdure.Future[int], width)
		for i := range branches {
			branches[i] = branch.Start(ctx, i)
		}
		results, err := perdure.All(branches...)
		return len(results), err
	})
	perdure.HandleOrchestration(app, holder, func(ctx *perdure.Context, _ none) (none, error) {
		if _, err := ctx.Lock(hotEntity); err != nil {
			return none{}, err
		}
		return release.Next(ctx).Get()
	})
	perdure.HandleOrchestration(app, waiter, func(ctx *perdure.Context, _ none) (int, error) {
		if _, err := ctx.Lock(hotEntity); err != nil {
			return 0, err
		}
		defer p.passed.Add(1)
		return add.Call(ctx, hotEntity, 1)
	})
	testbed.StartWorker(s, s.dial(), app)
	return p
}

func getTomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

func executeSmallRun(ctx context.Context, client *perdure.Client) error {
	run, err := perdure.Start(ctx, client, small, none{})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	return err
}

func incrementCounter(ctx context.Context, client *perdure.Client, key string) error {
	_, err := perdure.Call(ctx, client, add, counters.Key(key), 1)
	return err
}

// maxInFlight is the number of concurrent requests of a load.
const maxInFlight = 1000

func startMany[O any](s *monitoredServer, o perdure.Orchestration[none, O], size int) {
	s.runConcurrently(size, maxInFlight, func(int) error {
		_, err := perdure.Start(s.Context(), s.client, o, none{})
		return err
	})
}

func (s *monitoredServer) inspectHotEntity() perdure.EntityInfo[int] {
	info, _, err := perdure.Inspect(s.Context(), s.client, hotEntity)
	testbed.Must(s, err)
	return info
}

// lockHotEntity locks the hot entity, so that its backlog grows until unlock is called.
func (s *monitoredServer) lockHotEntity() (unlock func()) {
	testbed.Must(s, incrementCounter(s.Context(), s.client, hotEntity.Key()))
	run := must(perdure.Start(s.Context(), s.client, holder, none{}))(s)
	testbed.WaitUntil(s, "the lock is held", func() bool { return s.inspectHotEntity().LockedBy != "" })
	return func() { testbed.Must(s, perdure.Raise(s.Context(), s.client, release, run.ID(), none{})) }
}

// assertHotCounter waits for the hot entity's backlog to drain, and asserts its value.
func (s *monitoredServer) assertHotCounter(expected int) {
	s.Helper()
	if got := must(perdure.Call(s.Context(), s.client, add, hotEntity, 0))(s); got != expected {
		s.Fatalf("the counter is at %d, expected %d", got, expected)
	}
}
