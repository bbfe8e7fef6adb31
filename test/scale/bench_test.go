//go:build linux

package scale_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func BenchmarkSleepingRunsAndEntities(b *testing.B) {
	runAtBothSizes(b, 1_000_000, func(s benchmark, size int) {
		sleepers := s.startWorker(getTomorrow())
		runsBudget := budget{
			runs:                  size,
			maxOrchestrationTasks: size,
			maxCommits:            size / 4,
			maxBytesRead:          size * 4 * kib,
			maxBytesWritten:       size * 8 * kib,
		}
		s.measure("runs", runsBudget, func() {
			startMany(s.monitoredServer, sleeper, size)
			s.waitForCount(&sleepers.waiting, size)
		})
		entitiesBudget := budget{
			operations:      size,
			maxCommits:      size / 4,
			maxBytesRead:    size * 4 * kib,
			maxBytesWritten: size * 4 * kib,
		}
		s.measure("entities", entitiesBudget, func() {
			s.runConcurrently(
				size,
				maxInFlight,
				func(i int) error { return incrementCounter(s.Context(), s.client, strconv.Itoa(i)) },
			)
		})
		time.Sleep(5 * time.Second)
		s.b.ReportMetric(s.readResidentMB(), "settled-MB")
		s.reportPeak(maxPeakBytes)

		s.server.Kill()
		start := time.Now()
		s.launch()
		s.b.ReportMetric(time.Since(start).Seconds(), "ready-s")
		s.b.ReportMetric(s.readCPUSeconds(s.proc), "ready-server-cpu-s")
		if got := must(perdure.Call(s.Context(), s.dial(), add, counters.Key("0"), 1))(s); got != 2 {
			s.Fatalf("after the restart the counter is at %d, expected 2", got)
		}
		s.b.ReportMetric(time.Since(start).Seconds(), "first-call-s")
		s.b.ReportMetric(s.readResidentMB(), "restarted-MB")
		// Start-up replays the write-ahead log, and must not load the runs or the entities.
		bytesRead := s.readUsage().bytesRead
		s.b.ReportMetric(float64(bytesRead)/1e6, "restarted-read-MB")
		s.assertBetween("bytes read since the restart", bytesRead, 1, 128*mib)
		s.checkPeakMemory(maxPeakBytes / 2)
	})
}

func BenchmarkTimersDueAtOnce(b *testing.B) {
	runAtBothSizes(b, 100_000, func(s benchmark, size int) {
		start := time.Now()
		startMany(s.monitoredServer, sleeper, size)
		// The duration of the starts predicts how long this machine needs to create all timers.
		due := time.Now().Add(2*time.Second + 4*time.Since(start))
		sleepers := s.startWorker(due)
		s.waitForCount(&sleepers.waiting, size)
		if time.Now().After(due) {
			s.Fatal("the timers were due before all were set: the machine is too unsteady")
		}
		time.Sleep(time.Until(due))
		s.runWithProbes(func() {
			wakeBudget := budget{
				maxOrchestrationTasks: size,
				maxCommits:            size / 4,
				maxBytesRead:          size * 4 * kib,
				maxBytesWritten:       size * 6 * kib,
			}
			s.measure("wake", wakeBudget, func() { s.waitForCount(&sleepers.passed, size) })
		})
	})
}

func BenchmarkBacklogOnOneEntity(b *testing.B) {
	runAtBothSizes(b, 1_000_000, func(s benchmark, size int) {
		s.startWorker(getTomorrow())
		unlock := s.lockHotEntity()
		s.runWithProbes(func() {
			fillBudget := budget{
				maxCommits:      size / 4,
				maxBytesRead:    size * kib,
				maxBytesWritten: size * 2 * kib,
			}
			s.measure("fill", fillBudget, func() {
				s.runConcurrently(
					size,
					maxInFlight,
					func(int) error { return perdure.Signal(s.Context(), s.client, add, hotEntity, 1) },
				)
			})
			drainBudget := budget{
				operations:            size + 1,
				maxOrchestrationTasks: 1,
				maxCommits:            size / 100,
				maxBytesRead:          size * kib,
				maxBytesWritten:       size * kib,
			}
			s.measure("drain", drainBudget, func() {
				unlock()
				s.assertHotCounter(1 + size)
			})
		})
	})
}

func BenchmarkFanOut(b *testing.B) {
	runAtBothSizes(b, 50_000, func(s benchmark, size int) {
		s.startWorker(getTomorrow())
		s.runWithProbes(func() {
			fanBudget := budget{
				runs:                  1,
				activities:            size,
				maxOrchestrationTasks: size / 4,
				maxCommits:            size / 4,
				maxBytesRead:          size * kib,
				maxBytesWritten:       size * 3 * kib,
			}
			s.measure("fan", fanBudget, func() {
				run := must(perdure.Start(s.Context(), s.client, fanOut, size))(s)
				if got := must(run.Wait(s.Context()))(s); got != size {
					s.Fatalf("got %d results, expected %d", got, size)
				}
			})
		})
	})
}

func BenchmarkWaitersOnOneLock(b *testing.B) {
	runAtBothSizes(b, 10_000, func(s benchmark, size int) {
		waiters := s.startWorker(getTomorrow())
		unlock := s.lockHotEntity()
		s.runWithProbes(func() {
			queueBudget := budget{
				runs:                  size,
				maxOrchestrationTasks: size + 1,
				maxCommits:            size / 2,
				maxBytesRead:          size * kib,
				maxBytesWritten:       size * 6 * kib,
			}
			s.measure("queue", queueBudget, func() {
				startMany(s.monitoredServer, waiter, size)
				testbed.WaitUntil(
					s,
					"all wait for the lock",
					func() bool { return s.inspectHotEntity().Backlog == size },
				)
			})
			// The waiters run one at a time, so they share no commits.
			drainBudget := budget{
				operations:            size + 1,
				maxOrchestrationTasks: 2*size + 1,
				maxCommits:            4 * size,
				maxBytesRead:          size * 4 * kib,
				maxBytesWritten:       size * 20 * kib,
			}
			s.measure("drain", drainBudget, func() {
				unlock()
				s.waitForCount(&waiters.passed, size)
				s.assertHotCounter(1 + size)
			})
		})
	})
}
