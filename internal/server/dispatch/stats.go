package dispatch

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// WorkerStats describes a connected worker.
type WorkerStats struct {
	Hub, Name string
	Since     time.Time
	// SharedID is the same on each node of a cluster, and empty without one.
	SharedID string
	// Sticky is true for the Go SDK on the stream or embedded.
	Sticky, Draining bool
	// Names holds the names in the worker's filter, in lower case. Empty means no filter.
	Names []string
	// InFlight and Slots are indexed by protocol.Kind.
	InFlight, Slots [3]int
}

// QueueStats describes a queue that has work.
type QueueStats struct {
	statemachine.Queue
	Ready, Running, Workers int
	// If Spilled, Ready omits the tasks that are only in the store: those with sequence numbers above Seen.
	Spilled bool
	Seen    uint64
	// RateLimit names the limit that throttles the queue until the time Until.
	RateLimit string
	Until     time.Time
}

// GetStats describes the workers and the queues.
func (d *Dispatcher) GetStats() (workers []WorkerStats, queues []QueueStats) {
	running := map[*queue]int{}
	for _, w := range d.matcher.workers {
		workers = append(workers, w.getStats())
		for j := range w.jobs {
			running[d.matcher.queuesByID[statemachine.GetQueue(j.Task)]]++
		}
	}
	for _, q := range d.matcher.queues {
		if q.hasWork() || running[q] > 0 {
			stats := QueueStats{
				Queue:   q.id,
				Ready:   len(q.requeued) + len(q.window),
				Running: running[q],
				Workers: len(q.workers),
				Spilled: q.spilled,
				Seen:    q.lastSeq,
			}
			if q.throttle.until.After(d.now) {
				stats.RateLimit, stats.Until = q.throttle.limit, q.throttle.until
			}
			queues = append(queues, stats)
		}
	}
	return workers, queues
}

func (w *Worker) getStats() WorkerStats {
	stats := WorkerStats{
		Hub:      w.hub,
		Name:     w.name,
		Since:    w.subscribedAt,
		SharedID: w.sharedID,
		Sticky:   w.assignee.Sticky,
		Draining: w.draining,
	}
	for kind := range stats.InFlight {
		stats.InFlight[kind], stats.Slots[kind] = w.usage[kind].inFlight, w.declaredSlots[kind]
	}
	for q := range w.filter {
		stats.Names = append(stats.Names, q.Name)
	}
	slices.Sort(stats.Names)
	stats.Names = slices.Compact(stats.Names)
	return stats
}
