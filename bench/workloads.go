package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"
)

// A peer implements whichever of the interfaces below it can.
type peer any

// plan describes a workflow of N steps, each returning its input plus one.
// In sequence each is fed the last one's output; in parallel each is fed 0 and
// the outputs are summed. Either transport the workflow must return N.
type plan struct {
	N        int
	Parallel bool
}

type workflowPeer interface {
	// run starts a new workflow and waits for its result.
	run(ctx context.Context, id string, p plan) (int, error)
}

type entityPeer interface {
	add(ctx context.Context, key string) error  // add 1; return once applied
	send(ctx context.Context, key string) error // add 1; return once durably accepted
	get(ctx context.Context, key string) (int, error)
}

type transferPeer interface {
	entityPeer
	transfer(ctx context.Context, from, to string) error // move 1, atomically
}

type workload struct {
	setup, warmOp, op, verify opFunc // only op is required
	drain                     opFunc // timed: waits for accepted work to be applied
	maxOps                    int
}

var errUnsupported = errors.New("this peer does not support this workload")

var workloads = map[string]func(peer) (workload, error){
	"sequence":  steps(plan{N: 3}, 0),
	"fanout":    steps(plan{N: 1000, Parallel: true}, 3), // p50_ms is one workflow's time
	"chain":     steps(plan{N: 1000}, 3),
	"hot":       hot,
	"spread":    spread,
	"transfer":  transfer,
	"fsync":     syncedAppend(false),
	"fdatasync": syncedAppend(true),
	"grpc":      grpcRoundTrip,
}

func steps(pl plan, maxOps int) func(peer) (workload, error) {
	return func(p peer) (workload, error) {
		wp, ok := p.(workflowPeer)
		if !ok {
			return workload{}, errUnsupported
		}
		var ids atomic.Int64
		op := func(pl plan) opFunc {
			return func(ctx context.Context) error {
				actual, err := wp.run(ctx, "wf-"+strconv.FormatInt(ids.Add(1), 10), pl)
				if err == nil && actual != pl.N {
					err = fmt.Errorf("workflow returned %d, expected %d", actual, pl.N)
				}
				return err
			}
		}
		return workload{op: op(pl), warmOp: op(plan{min(pl.N, 20), pl.Parallel}), maxOps: maxOps}, nil
	}
}

// hot sends to one counter. Sends outrun their application, so the count is
// capped to bound the backlog; the clock stops when the last one is applied.
func hot(p peer) (workload, error) {
	ep, ok := p.(entityPeer)
	if !ok {
		return workload{}, errUnsupported
	}
	l := newLedger(ep, 1)
	return workload{
		maxOps: 10000,
		setup:  l.create,
		op: func(ctx context.Context) error {
			l.expected[0].Add(1)
			return ep.send(ctx, entityKey(0))
		},
		drain: func(ctx context.Context) error {
			// A fast peer finishes within about one long poll interval, so the first intervals are shorter.
			return pollWithBackOff(ctx, time.Millisecond, 50*time.Millisecond, func() error { return l.check(ctx, 0) })
		},
		verify: l.verify,
	}, nil
}

const entityCount = 1000

func spread(p peer) (workload, error) {
	ep, ok := p.(entityPeer)
	if !ok {
		return workload{}, errUnsupported
	}
	l := newLedger(ep, entityCount)
	return workload{setup: l.create, verify: l.verify, op: func(ctx context.Context) error {
		return l.add(ctx, rand.IntN(entityCount))
	}}, nil
}

// transfer moves 1 between two random accounts. Balances may go negative.
func transfer(p peer) (workload, error) {
	tp, ok := p.(transferPeer)
	if !ok {
		return workload{}, errUnsupported
	}
	l := newLedger(tp, entityCount)
	return workload{setup: l.create, verify: l.verify, op: func(ctx context.Context) error {
		from := rand.IntN(entityCount)
		to := (from + 1 + rand.IntN(entityCount-1)) % entityCount
		l.expected[from].Add(-1)
		l.expected[to].Add(1)
		return tp.transfer(ctx, entityKey(from), entityKey(to))
	}}, nil
}

// ledger tracks the value every entity should hold.
type ledger struct {
	peer     entityPeer
	expected []atomic.Int64
}

func newLedger(p entityPeer, n int) *ledger { return &ledger{p, make([]atomic.Int64, n)} }
func entityKey(i int) string                { return fmt.Sprintf("e%04d", i) }

func (l *ledger) create(ctx context.Context) error { return l.each(ctx, l.add) }
func (l *ledger) verify(ctx context.Context) error { return l.each(ctx, l.check) }

func (l *ledger) add(ctx context.Context, i int) error {
	l.expected[i].Add(1)
	return l.peer.add(ctx, entityKey(i))
}

func (l *ledger) check(ctx context.Context, i int) error {
	actual, err := l.peer.get(ctx, entityKey(i))
	if expected := l.expected[i].Load(); err == nil && int64(actual) != expected {
		err = fmt.Errorf("entity %s holds %d, expected %d", entityKey(i), actual, expected)
	}
	return err
}

func (l *ledger) each(ctx context.Context, f func(context.Context, int) error) error {
	var next atomic.Int64
	_, err := runClosedLoop(ctx, 32, time.Hour, len(l.expected), func(ctx context.Context) error {
		return f(ctx, int(next.Add(1)-1))
	})
	return err
}
