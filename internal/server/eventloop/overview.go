package eventloop

import (
	"context"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// AllHubs selects every task hub in Overview.
const AllHubs = ""

// maxCountedTasks bounds the stored tasks that one Overview counts, over all queues.
const maxCountedTasks = 100_000

// Overview holds an engine's counters, workers and queues.
type Overview struct {
	// Counters counts from the start of the process.
	Counters statemachine.Counters
	Workers  []dispatch.WorkerStats
	// A queue is Spilled only if it holds more than Ready says.
	Queues []dispatch.QueueStats
}

// Overview describes one hub, or AllHubs, for the partitions that this loop owns.
func (r *Runner) Overview(ctx context.Context, hub string) (Overview, error) {
	isOtherHub := func(other string) bool { return hub != AllHubs && other != hub }
	o := new(Overview)
	var leased storage.Reader
	err := r.runBarrier(ctx, func(l *Loop) {
		o.Workers, o.Queues = l.dispatcher.GetStats()
		leased = l.lease.Store
		for other, counters := range l.counters {
			if !isOtherHub(other) {
				o.Counters.Add(*counters)
			}
		}
	})
	if err != nil {
		return Overview{}, err
	}
	o.Workers = slices.DeleteFunc(o.Workers, func(w dispatch.WorkerStats) bool { return isOtherHub(w.Hub) })
	o.Queues = slices.DeleteFunc(o.Queues, func(q dispatch.QueueStats) bool { return isOtherHub(q.Hub) })
	err = r.readFrom(ctx, leased, func(v query.View) error {
		remaining := maxCountedTasks
		for i := range o.Queues {
			if q := &o.Queues[i]; q.Spilled {
				stored, more := v.CountTasks(q.Queue, q.Seen, max(remaining, 100))
				q.Ready += stored
				q.Spilled = more
				remaining -= stored
			}
		}
		return nil
	})
	return *o, err
}

// StoreCounts holds the store's counters since the start of the process.
type StoreCounts struct {
	Commits    int64
	CommitTime time.Duration
	// Failures counts failed commits, reads and reloads.
	Failures uint64
}

// GetStoreCounts returns the store's counters. It does not block, even while the store fails.
func (r *Runner) GetStoreCounts() StoreCounts {
	return StoreCounts{
		Commits:    r.commitCount.Load(),
		CommitTime: time.Duration(r.commitNanos.Load()),
		Failures:   r.loop.failureCount.Load(),
	}
}
