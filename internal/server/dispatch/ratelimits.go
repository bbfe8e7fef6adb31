package dispatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// throttle is the rate-limit state of a queue.
type throttle struct {
	limit      string
	until      time.Time // the queue is not served before this
	lastPermit uint64
}

// compareLastPermit orders queues by their last permit, so that those that share a limit are served round robin.
func compareLastPermit(a, b *queue) int {
	return cmp.Compare(a.throttle.lastPermit, b.throttle.lastPermit)
}

func parseRateLimits(filters *protocol.WorkItemFilters) (map[string]*protocol.RateLimit, error) {
	limits := map[string]*protocol.RateLimit{}
	for _, activity := range filters.GetActivities() {
		if err := activity.Limit.Check(); err != nil {
			return nil, protocol.NewInvalidError(err)
		}
		if activity.Limit != nil {
			limits[strings.ToLower(activity.Name)] = activity.Limit
		}
	}
	return limits, nil
}

// getRateLimit prefers the limit that the worker declares, which is newer than that of a task in a backlog.
func (w *Worker) getRateLimit(task *protocol.Task) *protocol.RateLimit {
	if task.Kind != protocol.Kind_ACTIVITY {
		return nil
	}
	return cmp.Or(w.rateLimits[task.Name], task.Limit)
}

// acquirePermit is called only once a worker has a free slot, so that no permit is spent on waiting.
// Without a permit, j returns to the head of its queue.
func (d *Dispatcher) acquirePermit(j *job, limit *protocol.RateLimit) bool {
	if limit == nil {
		return true
	}
	if d.machine.ForwardToRateLimit(j.Task, limit) {
		d.finishJob(j)
		return false
	}
	q := d.matcher.ensureQueueFor(j.Task)
	retryAt, ok := d.machine.TakePermit(j.Task, limit)
	if ok {
		q.throttle.lastPermit = d.allocateID()
		return true
	}
	q.throttle.limit, q.throttle.until = limit.Name, retryAt
	q.requeued = slices.Insert(q.requeued, 0, j)
	d.matcher.activateQueue(q)
	return false
}
