package dispatch

import (
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

const (
	initialBackOff = 50 * time.Millisecond
	// This is also how long a stalled run can take to notice a redeploy.
	maxBackOff = 15 * time.Second
	// The JavaScript and Python SDKs drop a result that they fail to send, while their stream
	// stays open. The timeout doubles on each redelivery, so that slow code eventually completes.
	initialTimeout = 2 * time.Minute
	maxTimeout     = 24 * time.Hour
	// An activity's deadline is set before its commit and its delivery, which this allows for.
	// The Go SDK enforces the exact timeout itself.
	timeoutGrace = 250 * time.Millisecond
	// A sweep visits every lease, so deadlines close together share one.
	minSweepInterval = 100 * time.Millisecond
)

func getExponentialDelay(first, limit time.Duration, doublings uint32) time.Duration {
	return min(first<<min(doublings, 20), limit)
}

// requeueJob makes j ready immediately. Its token stays valid until it is leased again.
func (d *Dispatcher) requeueJob(j *job) {
	q := d.matcher.ensureQueueFor(j.Task)
	q.requeued = append(q.requeued, j)
	d.matcher.activateQueue(q)
}

// redeliverWithBackOff delays the task of a finished job, since the same worker may receive it again.
func (d *Dispatcher) redeliverWithBackOff(j *job, reason string) {
	delay := getExponentialDelay(initialBackOff, maxBackOff, j.Task.RedeliveryCount)
	j.Task.RedeliveryCount++
	j.Task.LastWorker = j.Assignee.ID
	d.machine.Postpone(j.Task, delay, reason)
}

// setDeadline sets no deadline for an activity without a timeout, which may run for hours.
func (d *Dispatcher) setDeadline(j *job) {
	switch {
	case j.Task.Timeout != nil:
		j.deadline = d.now.Add(j.Task.Timeout.AsDuration()).Add(timeoutGrace)
	case !j.Assignee.Sticky && j.Task.Kind != protocol.Kind_ACTIVITY:
		j.deadline = d.now.Add(getExponentialDelay(initialTimeout, maxTimeout, j.Task.RedeliveryCount))
	}
	d.sweepAt = getEarlier(d.sweepAt, j.deadline)
}

func (d *Dispatcher) expireLeases() {
	if d.sweepAt.IsZero() || d.now.Before(d.sweepAt) {
		return
	}
	d.sweepAt = time.Time{}
	for _, w := range d.matcher.workers {
		for _, j := range w.listJobs() {
			if j.deadline.IsZero() || d.now.Before(j.deadline) {
				d.sweepAt = getEarlier(d.sweepAt, j.deadline)
			} else {
				d.handleTimeout(j)
			}
		}
	}
	if !d.sweepAt.IsZero() && d.sweepAt.Before(d.now.Add(minSweepInterval)) {
		d.sweepAt = d.now.Add(minSweepInterval)
	}
}

func (d *Dispatcher) handleTimeout(j *job) {
	if j.Task.Timeout != nil {
		d.finishJob(j)
		failure := protocol.NewTimeoutFailure(j.Task.Timeout.AsDuration())
		d.machine.CompleteActivity(&j.Assignment, &protocol.ActivityResponse{FailureDetails: failure})
		return
	}
	j.worker.removeJob(j)
	j.Task.RedeliveryCount++
	d.requeueJob(j)
}
