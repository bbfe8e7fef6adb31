package redistest

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Callers is how many goroutines [Compare] uses.
const Callers = 64

// Compare makes b.N calls of subject and of baseline, and reports both rates and their ratio. The two alternate, so
// that a change in machine load affects both. n numbers the calls of a round from 1.
func Compare(b *testing.B, subject, baseline func(n int) error) {
	const rounds, warmUp = 4, 2000
	timeCalls(b, warmUp, subject)
	timeCalls(b, warmUp, baseline)
	b.ResetTimer()
	var subjectTime, baselineTime time.Duration
	calls := b.N/rounds + 1
	for range rounds {
		subjectTime += timeCalls(b, calls, subject)
		baselineTime += timeCalls(b, calls, baseline)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(rounds*calls)/subjectTime.Seconds(), "ours/s")
	b.ReportMetric(float64(rounds*calls)/baselineTime.Seconds(), "baseline/s")
	b.ReportMetric(baselineTime.Seconds()/subjectTime.Seconds(), "ratio")
}

func timeCalls(b *testing.B, calls int, call func(n int) error) time.Duration {
	var next atomic.Int64
	var callers sync.WaitGroup
	start := time.Now()
	for range Callers {
		callers.Go(func() {
			for n := int(next.Add(1)); n <= calls; n = int(next.Add(1)) {
				if err := call(n); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	if b.Failed() {
		b.FailNow()
	}
	return time.Since(start)
}
