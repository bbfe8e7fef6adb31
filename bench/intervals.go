package main

import (
	"context"
	"encoding/json"
	"os"
	"sync/atomic"
	"time"
)

type interval struct {
	AtS      float64 `json:"at_s"`
	OpsPerS  float64 `json:"ops_per_s"`
	ServerMB float64 `json:"server_mb,omitempty"`
	DriverMB float64 `json:"driver_mb"`
	DiskMB   float64 `json:"disk_mb"`
	databaseSize
}

// reportIntervals prints a line for each -every until stop is called. It counts the calls of the op that it returns.
func (e *env) reportIntervals(ctx context.Context, op opFunc) (counted opFunc, stop func()) {
	if e.every <= 0 {
		return op, func() {}
	}
	var ops atomic.Int64
	quit := make(chan struct{})
	go func() {
		startedAt, ticks := time.Now(), time.Tick(e.every)
		for last := startedAt; ; {
			select {
			case <-quit:
				return
			case <-ticks:
				now := time.Now()
				e.printInterval(ctx, now.Sub(startedAt), float64(ops.Swap(0))/now.Sub(last).Seconds())
				last = now
			}
		}
	}()
	return func(ctx context.Context) error {
		defer ops.Add(1)
		return op(ctx)
	}, func() { quit <- struct{}{} }
}

func (e *env) printInterval(ctx context.Context, at time.Duration, rate float64) {
	line := interval{AtS: round(at.Seconds()), OpsPerS: round(rate), DiskMB: round(float64(e.diskBytes()) / (1 << 20))}
	line.ServerMB, line.DriverMB = e.memoryMB()
	var err error
	if line.databaseSize, err = e.databaseSize(ctx); err == nil {
		err = json.NewEncoder(os.Stdout).Encode(line)
	}
	if err != nil {
		errorLog.Error("reporting an interval", "err", err)
	}
}
