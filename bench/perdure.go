package main

import (
	"context"

	"github.com/perdure-dev/perdure"
)

// Perdure, with default settings: every commit is fsynced before it is
// acknowledged, and each step is dispatched through the engine. Settings:
//
//	via=stream|embedded|standard    the transport (default stream)
//	store=folder|postgres           PostgreSQL is set up as for DBOS (default folder)
//	nodes=N                         servers on one PostgreSQL; client and worker use the first (default 1)
//	retain=DURATION                 purge finished runs after this long (default never)
//	dedup=DURATION                  forget request ids after this long (default 24h)
type perdurePeer struct{ client *perdure.Client }

type perdureMove struct{ From, To string }

var (
	perdureSteps    = perdure.NewOrchestration[plan, int]("steps")
	perdureInc      = perdure.NewActivity[int, int]("inc")
	perdureTransfer = perdure.NewOrchestration[perdureMove, perdure.None]("transfer")
	perdureCounters = perdure.NewEntity[int]("counter")
	perdureAdd      = perdure.NewOp[int, int](perdureCounters, "add")
)

func startPerdure(ctx context.Context, e *env) (peer, error) {
	client, err := connectPerdure(ctx, e)
	if err != nil {
		return nil, err
	}
	e.onStop = append(e.onStop, func() { _ = client.Close() })

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, perdureSteps, runPerdureSteps)
	perdure.HandleOrchestration(app, perdureTransfer, runPerdureTransfer)
	perdure.HandleActivity(app, perdureInc, func(_ context.Context, x int) (int, error) { return x + 1, nil })
	perdure.HandleOp(app, perdureAdd, func(n *int, delta int) int { *n += delta; return *n })
	worker, err := perdure.StartWorker(ctx, client, app)
	if err != nil {
		return nil, err
	}
	e.onStop = append(e.onStop, worker.Stop)
	return perdurePeer{client}, nil
}

func runPerdureSteps(ctx *perdure.Context, p plan) (sum int, err error) {
	var pending []perdure.Future[int]
	for range p.N {
		if p.Parallel {
			pending = append(pending, perdureInc.Start(ctx, 0))
		} else if sum, err = perdureInc.Call(ctx, sum); err != nil {
			return 0, err
		}
	}
	results, err := perdure.All(pending...)
	for _, n := range results {
		sum += n
	}
	return sum, err
}

func runPerdureTransfer(ctx *perdure.Context, m perdureMove) (perdure.None, error) {
	from, to := perdureCounters.Key(m.From), perdureCounters.Key(m.To)
	return perdure.None{}, ctx.Atomically(func() error {
		_, err := perdure.All(perdureAdd.Start(ctx, from, -1), perdureAdd.Start(ctx, to, 1))
		return err
	}, from, to)
}

func (p perdurePeer) run(ctx context.Context, id string, pl plan) (int, error) {
	run, err := perdure.Start(ctx, p.client, perdureSteps, pl, perdure.ID(id))
	if err != nil {
		return 0, err
	}
	return run.Wait(ctx)
}

func (p perdurePeer) add(ctx context.Context, key string) error {
	_, err := perdure.Call(ctx, p.client, perdureAdd, perdureCounters.Key(key), 1)
	return err
}

func (p perdurePeer) send(ctx context.Context, key string) error {
	return perdure.Signal(ctx, p.client, perdureAdd, perdureCounters.Key(key), 1)
}

func (p perdurePeer) get(ctx context.Context, key string) (int, error) {
	n, _, err := perdure.Read(ctx, p.client, perdureCounters.Key(key))
	return n, err
}

func (p perdurePeer) transfer(ctx context.Context, from, to string) error {
	run, err := perdure.Start(ctx, p.client, perdureTransfer, perdureMove{from, to})
	if err == nil {
		_, err = run.Wait(ctx)
	}
	return err
}
