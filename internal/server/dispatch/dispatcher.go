// Package dispatch assigns ready tasks to workers. It implements filters, concurrency and rate limits,
// completion tokens, redelivery and poison-task isolation. Like the state machine that it drives, it
// has no goroutine and no clock, and none of its state needs to survive a crash.
package dispatch

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// Dispatcher dispatches the tasks of one state machine. Every call must run under kv.Guard.
type Dispatcher struct {
	machine *statemachine.Machine
	limits  protocol.Limits
	now     time.Time

	matcher matcher
	tokens  tokenTable
	lastID  uint64 // numbers workers, tokens and permits

	round []*queue // scratch space for Dispatch
	// unfinished means that the last Dispatch stopped at maxTasksPerDispatch.
	unfinished bool

	sharedWorkerCount int    // the number of workers whose slots are governed by credits
	suspectedJobs     []*job // suspected poison tasks that wait for isolation
	inFlightBatch     *InFlightBatch
	sweepAt           time.Time // no lease expires before this; zero if none has a deadline
}

// job is a task that is in memory: waiting in a queue, or leased to a worker.
type job struct {
	statemachine.Assignment
	worker             *Worker // nil while it waits
	bytes              int     // of its work item
	leasedAt, deadline time.Time
	limit              *protocol.RateLimit
	historyOmitted     bool // it was sent without its history, for a cached execution
	done               bool // finished, possibly by its previous worker while it was queued for redelivery
	inFlightBatch      *InFlightBatch

	chunks     map[int32]*protocol.OrchestratorResponse
	chunkBytes int
}

// New returns a dispatcher for the queues of machine that hold tasks. Tokens start with incarnation,
// which must differ from every earlier one, so that no token outlives its dispatcher.
func New(machine *statemachine.Machine, limits protocol.Limits, incarnation uint64) *Dispatcher {
	d := &Dispatcher{
		machine:       machine,
		limits:        limits,
		matcher:       matcher{queuesByID: map[statemachine.Queue]*queue{}},
		tokens:        tokenTable{prefix: TokenPrefix(incarnation), jobs: map[string]*job{}},
		lastID:        machine.NextRandom() >> 32, // an incarnation can repeat if a database has lost commits
		inFlightBatch: new(InFlightBatch),
	}
	machine.SetWorkers(&d.matcher)
	d.ApplyAssignment()
	return d
}

func (d *Dispatcher) allocateID() uint64 {
	d.lastID++
	return d.lastID
}

// SetTime sets the time for the calls that follow.
func (d *Dispatcher) SetTime(now time.Time) { d.now = now }

// Add enqueues a task that has become ready.
func (d *Dispatcher) Add(task *protocol.Task) {
	q := d.matcher.ensureQueueFor(task)
	q.addTask(task)
	d.matcher.activateQueue(q)
}

// A task that is withdrawn, or forwarded to its rate limit's partition, fills no slot.
// This limit keeps a backlog of such tasks from blocking the event loop.
const maxTasksPerDispatch = 4096

// Dispatch assigns tasks to the workers that have free slots. It serves the
// queues round robin, so that one backlog does not starve the others.
func (d *Dispatcher) Dispatch() {
	d.expireLeases()
	d.endIsolations()
	d.round = append(d.round[:0], d.matcher.active...)
	slices.SortStableFunc(d.round, compareLastPermit)
	for taskCount := 0; len(d.round) > 0 && taskCount < maxTasksPerDispatch; taskCount += len(d.round) {
		d.round = slices.DeleteFunc(d.round, func(q *queue) bool { return !d.dispatchOne(q) })
	}
	d.unfinished = len(d.round) > 0
	d.matcher.deactivateIdleQueues()
	d.startIsolations() // after ordinary tasks, so that suspected ones do not starve them
	d.exchangeCredits()
}

// dispatchOne takes the next task from q, and reports whether it made progress.
func (d *Dispatcher) dispatchOne(q *queue) bool {
	if !q.hasWork() || q.throttle.until.After(d.now) { // checked first, so that the round robin advances only for a task
		return false
	}
	w := q.selectWorker()
	if w == nil {
		return false
	}
	j := q.popJob(d.machine)
	switch {
	case j == nil:
		return false
	case isSuspected(j.Task):
		d.suspectedJobs = append(d.suspectedJobs, j)
	case j.Task.LastWorker != 0:
		d.leaseJob(j, q.findWorkerAfter(j.Task.LastWorker, w))
	default:
		d.leaseJob(j, d.preferStickyWorker(q, j, w))
	}
	return true
}

func (d *Dispatcher) preferStickyWorker(q *queue, j *job, fallback *Worker) *Worker {
	if len(q.workers) > 1 {
		stickyWorkerID := d.machine.GetStickyWorker(j.Task)
		for _, w := range q.workers {
			if w.assignee.ID == stickyWorkerID && w.canAccept(q.id.Kind) {
				return w
			}
		}
	}
	return fallback
}

// leaseJob delivers j to w under a new token, which invalidates the token of any earlier delivery.
func (d *Dispatcher) leaseJob(j *job, w *Worker) {
	limit := w.getRateLimit(j.Task)
	if j.done || !d.acquirePermit(j, limit) {
		return
	}
	d.tokens.invalidateToken(j)
	token := d.tokens.formatToken(d.allocateID())
	*j = job{Task: j.Task, Assignee: w.assignee, Token: token, limit: limit}

	item := d.machine.BuildWorkItem(&j.Assignment)
	if item == nil {
		return
	}
	j.bytes = item.SizeVT()
	j.historyOmitted = item.GetOrchestratorRequest().GetPreviousTaskToken() != ""
	d.tokens.addJob(j)
	d.setDeadline(j)
	d.inFlightBatch.addJob(j)
	w.addJob(j, d.now)
	w.deliver(&protocol.Reply_Work{Work: item})
}

// IsIdle reports whether no worker has a task in flight.
func (d *Dispatcher) IsIdle() bool {
	return !slices.ContainsFunc(d.matcher.workers, func(w *Worker) bool { return len(w.jobs) > 0 })
}

// GetNextWakeTime returns the time at which Dispatch must next run even without new input.
func (d *Dispatcher) GetNextWakeTime() (at time.Time, ok bool) {
	if d.unfinished {
		return d.now, true
	}
	at = d.sweepAt
	for _, w := range d.matcher.workers {
		if w.isolation != nil {
			at = getEarlier(at, w.getIsolationDeadline())
		}
	}
	for _, q := range d.matcher.active {
		if q.throttle.until.After(d.now) {
			at = getEarlier(at, q.throttle.until)
		}
	}
	return at, !at.IsZero()
}

// getEarlier returns the earlier of a and b, where the zero time means never.
func getEarlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
