package dispatch

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// queue is an in-memory window on the head of a task queue in the store.
type queue struct {
	id          statemachine.Queue
	workers     []*Worker
	workerIndex int // the last worker chosen by round robin
	active      bool
	throttle    throttle

	requeued []*job // returned by a worker; dispatched before window
	window   []*protocol.Task
	bytes    int
	// When spilled, the store holds tasks with sequence numbers above lastSeq that the window lacks.
	spilled bool
	lastSeq uint64
	// loaded holds the sequence numbers above lastSeq whose tasks are in memory already.
	// Only ApplyAssignment sets it.
	loaded map[uint64]bool
}

const (
	windowTasks = 1024
	windowBytes = 4 << 20
)

// AnnotateWait records in wait why the tasks of a queue are not being dispatched: no worker, or a rate limit.
func (d *Dispatcher) AnnotateWait(id statemachine.Queue, wait *protocol.Wait) {
	wait.NoWorker = len(d.matcher.findWorkers(id)) == 0
	if q := d.matcher.queuesByID[id]; q != nil && q.throttle.until.After(d.now) {
		wait.RateLimit, wait.Until = q.throttle.limit, timestamppb.New(q.throttle.until)
	}
}

func (q *queue) hasWork() bool { return q.spilled || len(q.window) > 0 || len(q.requeued) > 0 }

// estimateBacklog returns the number of waiting tasks, or a full window if some are only in the store.
func (q *queue) estimateBacklog() int {
	if q.spilled {
		return windowTasks
	}
	return len(q.window) + len(q.requeued)
}

func (q *queue) isDispatchable() bool { return q.hasWork() && len(q.workers) > 0 }

func (q *queue) selectWorker() *Worker {
	for range q.workers {
		q.workerIndex = (q.workerIndex + 1) % len(q.workers)
		if w := q.workers[q.workerIndex]; w.canAccept(q.id.Kind) {
			return w
		}
	}
	return nil
}

// findWorkerAfter returns the next worker with a free slot after the one with the id previous, or else fallback.
// So a task that is abandoned visits every worker, and reaches one whose code can run it.
func (q *queue) findWorkerAfter(previous uint64, fallback *Worker) *Worker {
	start := slices.IndexFunc(q.workers, func(w *Worker) bool { return w.assignee.ID == previous })
	for offset := 1; start >= 0 && offset < len(q.workers); offset++ {
		if w := q.workers[(start+offset)%len(q.workers)]; w.canAccept(q.id.Kind) {
			return w
		}
	}
	return fallback
}

func (q *queue) addTask(task *protocol.Task) {
	switch {
	case q.spilled:
	case len(q.workers) == 0 || len(q.window) >= windowTasks || q.bytes >= windowBytes:
		q.spilled, q.lastSeq = true, task.Seq-1
	default:
		q.appendToWindow(task)
	}
}

func (q *queue) appendToWindow(task *protocol.Task) {
	q.window = append(q.window, task)
	q.bytes += getPayloadBytes(task)
	q.lastSeq = task.Seq
}

func getPayloadBytes(task *protocol.Task) int { return len(task.Activity.GetInput().GetValue()) }

func (q *queue) popJob(machine *statemachine.Machine) *job {
	for len(q.requeued) > 0 {
		if j := popFront(&q.requeued); !j.done {
			return j
		}
	}
	for len(q.window) == 0 && q.spilled {
		tasks, complete := machine.ListTasks(q.id, q.lastSeq, windowTasks, windowBytes)
		for _, task := range tasks {
			q.lastSeq = task.Seq
			if !q.loaded[task.Seq] {
				q.appendToWindow(task)
			}
		}
		q.spilled = !complete
		if complete {
			q.loaded = nil
		}
	}
	if len(q.window) == 0 {
		return nil
	}
	task := popFront(&q.window)
	q.bytes -= getPayloadBytes(task)
	return &job{Task: task}
}

func popFront[T any](s *[]*T) *T {
	first := (*s)[0]
	(*s)[0] = nil
	*s = (*s)[1:]
	return first
}
