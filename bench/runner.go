package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

type opFunc func(context.Context) error

// runClosedLoop has c clients call op back to back until d has passed or limit
// operations have begun (0: no limit), waits for those in flight, and returns
// the sorted latencies. The first error ends the run; nothing is retried.
func runClosedLoop(ctx context.Context, c int, d time.Duration, limit int, op opFunc) ([]time.Duration, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		deadline  = time.Now().Add(d)
		begun     atomic.Int64
		clients   sync.WaitGroup
		latencies = make([][]time.Duration, c)
	)
	for i := range c {
		clients.Go(func() {
			for t := time.Now(); t.Before(deadline) && ctx.Err() == nil; t = time.Now() {
				if limit > 0 && begun.Add(1) > int64(limit) {
					return
				}
				if err := op(ctx); err != nil {
					fail(err)
					return
				}
				latencies[i] = append(latencies[i], time.Since(t))
			}
		})
	}
	done := make(chan struct{})
	go func() { clients.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done(): // not every SDK call returns on cancellation
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return all, nil
}

// measure sets up, warms up, times and verifies w, filling in r. It returns the
// number of operations run, warm-up included.
func measure(ctx context.Context, e *env, w workload, r *result) (int, error) {
	phase := func(name string, f opFunc) error {
		if f == nil {
			return nil
		}
		if err := f(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	limit := cmp.Or(e.maxOps, w.maxOps)
	if err := phase("setup", w.setup); err != nil {
		return 0, err
	}
	warmOp := w.op
	if w.warmOp != nil {
		warmOp = w.warmOp
	}
	warm, err := runClosedLoop(ctx, e.concurrency, e.warmup, (limit+9)/10, warmOp)
	if err != nil {
		return 0, fmt.Errorf("warm-up: %w", err)
	}
	if err := phase("warm-up drain", w.drain); err != nil {
		return 0, err
	}

	peak := e.watchMemory()
	op, stopReports := e.reportIntervals(ctx, w.op)
	before, startedAt := e.cpu(), time.Now()
	latencies, err := runClosedLoop(ctx, e.concurrency, e.duration, limit, op)
	issued := time.Since(startedAt)
	stopReports()
	if err == nil {
		err = phase("drain", w.drain)
	}
	elapsed, after := time.Since(startedAt), e.cpu()
	r.ServerPeakMB, r.DriverPeakMB = peak()
	if err != nil {
		return 0, err
	}
	if len(latencies) == 0 {
		return 0, errors.New("no operation ran")
	}

	n := float64(len(latencies))
	r.Ops, r.OpsPerS = len(latencies), round(n/elapsed.Seconds())
	r.P50MS, r.P99MS = toMilliseconds(latencies[len(latencies)/2]), toMilliseconds(latencies[len(latencies)*99/100])
	if w.drain != nil {
		r.AcksPerS = round(n / issued.Seconds())
	}
	server, driver := after.server-before.server, after.driver-before.driver
	r.ServerCPUMS, r.DriverCPUMS = round(toMilliseconds(server)/n), round(toMilliseconds(driver)/n)
	if e.database != nil {
		database := after.database - before.database
		r.NodesCPUMS, r.DatabaseCPUMS = round(toMilliseconds(server-database)/n), round(toMilliseconds(database)/n)
	}
	r.OtherCPU = round(max(0, (after.all-before.all-server-driver).Seconds()/elapsed.Seconds()))
	return len(warm) + len(latencies), phase("verify", w.verify)
}

// poll calls f until it returns nil or ctx ends.
func poll(ctx context.Context, every time.Duration, f func() error) error {
	return pollWithBackOff(ctx, every, every, f)
}

// pollWithBackOff is poll with pauses that double from first to longest.
func pollWithBackOff(ctx context.Context, first, longest time.Duration, f func() error) error {
	for pause := first; ; pause = min(2*pause, longest) {
		err := f()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last: %w)", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
