package testbed

import (
	"sync"
	"sync/atomic"
	"testing"
)

// Repeat calls call for each i in [0, n), from callers goroutines. An error fails the benchmark.
func Repeat(b *testing.B, n, callers int, call func(i int) error) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for i := int(next.Add(1)); i <= n && !b.Failed(); i = int(next.Add(1)) {
				if err := call(i - 1); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()
}

// Throughput times b.N calls from 64 callers, and reports their rate.
func Throughput(b *testing.B, call func(i int) error) {
	b.ResetTimer()
	Repeat(b, b.N, 64, call)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
}
