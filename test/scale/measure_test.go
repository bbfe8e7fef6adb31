//go:build linux

package scale_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// benchmark is a monitoredServer that reports metrics.
type benchmark struct {
	*monitoredServer
	b *testing.B
}

// runAtBothSizes calls run once with a tenth of full and once with full, each time on a new server.
func runAtBothSizes(b *testing.B, full int, run func(s benchmark, size int)) {
	sized := func(size int) func(*testing.B) {
		return func(b *testing.B) {
			s := benchmark{monitoredServer: startMonitoredServer(b), b: b}
			b.ReportMetric(0, "ns/op")
			run(s, size)
		}
	}
	b.Run("tenth", sized(full/10))
	b.Run("full", sized(full))
}

// maxPeakBytes bounds the server's memory under small payloads, whatever the size of the load.
const maxPeakBytes = 512 * mib

func (s benchmark) reportPeak(maxBytes int) {
	s.b.ReportMetric(float64(s.checkPeakMemory(maxBytes))/1e6, "peak-MB")
}

func (s benchmark) readResidentMB() float64 { return float64(must(s.proc.NewStatus())(s).VmRSS) / 1e6 }

func (s benchmark) readCPUSeconds(p procfs.Proc) float64 { return must(p.Stat())(s).CPUTime() }

// measure reports the time that a phase takes, and the CPU time of the server and of the SDK. It fails if the counts exceed limits.
func (s benchmark) measure(phase string, limits budget, run func()) {
	s.Helper()
	used := s.checkBudget(phase, limits, func() { s.reportTimes(phase, run) })
	s.b.ReportMetric(float64(used.commits), phase+"-commits")
	s.b.ReportMetric(float64(used.bytesRead)/1e6, phase+"-read-MB")
	s.b.ReportMetric(float64(used.bytesWritten)/1e6, phase+"-written-MB")
}

func (s benchmark) reportTimes(phase string, run func()) {
	self := must(procfs.Self())(s)
	start, server, sdk := time.Now(), s.readCPUSeconds(s.proc), s.readCPUSeconds(self)
	run()
	s.b.ReportMetric(time.Since(start).Seconds(), phase+"-s")
	s.b.ReportMetric(s.readCPUSeconds(s.proc)-server, phase+"-server-cpu-s")
	s.b.ReportMetric(s.readCPUSeconds(self)-sdk, phase+"-sdk-cpu-s")
}

// runWithProbes runs load, and reports the latency of small runs and entity calls from another client during it.
func (s benchmark) runWithProbes(load func()) {
	client, done := s.dial(), make(chan struct{})
	probes := map[string]func() error{
		"run":  func() error { return executeSmallRun(s.Context(), client) },
		"call": func() error { return incrementCounter(s.Context(), client, "probe") },
	}
	var group errgroup.Group
	var reporting sync.Mutex
	for name, probe := range probes {
		group.Go(func() error {
			latencies, err := sampleLatency(func() error {
				s.probeCount.Add(1)
				return probe()
			}, done)
			reporting.Lock()
			defer reporting.Unlock()
			s.reportLatency(name, latencies)
			return err
		})
	}
	load()
	close(done)
	testbed.Must(s, group.Wait())
	s.reportPeak(maxPeakBytes)
}

// sampleLatency times probe at least once, and then every 20 ms until done is closed.
func sampleLatency(probe func() error, done <-chan struct{}) (latencies []time.Duration, err error) {
	for ticks := time.Tick(20 * time.Millisecond); ; {
		start := time.Now()
		err = probe()
		if latencies = append(latencies, time.Since(start)); err != nil {
			return latencies, err
		}
		select {
		case <-done:
			return latencies, nil
		case <-ticks:
		}
	}
}

func (s benchmark) reportLatency(name string, latencies []time.Duration) {
	slices.Sort(latencies)
	s.b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, name+"-median-ms")
	s.b.ReportMetric(latencies[len(latencies)-1].Seconds()*1000, name+"-worst-ms")
}
