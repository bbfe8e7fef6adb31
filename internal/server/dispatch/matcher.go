package dispatch

import (
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// Empty queues are kept for reuse, and pruned whenever the number of queues reaches a multiple of this.
const pruneQueuesAt = 1024

// matcher holds the queues and the subscribed workers, and matches them by hub and filter.
type matcher struct {
	workers    []*Worker
	queuesByID map[statemachine.Queue]*queue
	queues     []*queue // in the order of their creation, which keeps iteration deterministic
	active     []*queue // those with both tasks and a worker
}

func (m *matcher) addWorker(w *Worker) {
	m.workers = append(m.workers, w)
	m.rematchQueues(w.hub)
}

func (m *matcher) removeWorker(w *Worker) {
	m.workers = slices.DeleteFunc(m.workers, func(other *Worker) bool { return other == w })
	m.rematchQueues(w.hub)
}

func (m *matcher) rematchQueues(hub string) {
	for _, q := range m.queues {
		if q.id.Hub == hub {
			q.workers = m.findWorkers(q.id)
			q.throttle.until = time.Time{} // a new worker may declare a new rate limit
			m.activateQueue(q)
		}
	}
}

// findWorkers returns the workers for a queue. It prefers those whose filter names the queue,
// since one without a filter would accept tasks that it has no code for, and fail them.
func (m *matcher) findWorkers(id statemachine.Queue) []*Worker {
	var named, unfiltered []*Worker
	entityIsNamed := false
	for _, w := range m.workers {
		switch {
		case w.hub != id.Hub:
		case w.filter == nil:
			unfiltered = append(unfiltered, w)
		case w.filter.Matches(id):
			named = append(named, w)
		case id.Kind == protocol.Kind_ENTITY && w.filter.Matches(statemachine.Queue{Kind: id.Kind, Name: id.Name}):
			entityIsNamed = true
		}
	}
	if len(named) > 0 || entityIsNamed || strings.HasPrefix(id.Name, protocol.BuiltInPrefix) {
		return named
	}
	return unfiltered
}

// Serves implements statemachine.Workers.
func (m *matcher) Serves(id statemachine.Queue) bool {
	if q := m.queuesByID[id]; q != nil {
		return len(q.workers) > 0
	}
	return len(m.findWorkers(id)) > 0
}

// ListStateSchemas implements statemachine.Workers.
func (m *matcher) ListStateSchemas(id statemachine.Queue) (schemas []string) {
	for _, w := range m.findWorkers(id) {
		schemas = append(schemas, w.stateSchemas[id.Name])
	}
	slices.Sort(schemas)
	return slices.Compact(schemas)
}

// ensureQueue returns the queue with this id, and creates it if it is missing.
func (m *matcher) ensureQueue(id statemachine.Queue) *queue {
	q := m.queuesByID[id]
	if q == nil {
		if len(m.queues)%pruneQueuesAt == 0 {
			m.pruneQueues()
		}
		q = &queue{id: id, workers: m.findWorkers(id)}
		m.queuesByID[id] = q
		m.queues = append(m.queues, q)
	}
	return q
}

// ensureQueueFor is ensureQueue for the queue that task belongs to.
func (m *matcher) ensureQueueFor(task *protocol.Task) *queue {
	return m.ensureQueue(statemachine.GetQueue(task))
}

func (m *matcher) pruneQueues() {
	m.queues = slices.DeleteFunc(m.queues, func(q *queue) bool {
		if !q.hasWork() {
			delete(m.queuesByID, q.id)
		}
		return !q.hasWork()
	})
}

func (m *matcher) activateQueue(q *queue) {
	if !q.active && q.isDispatchable() {
		q.active = true
		m.active = append(m.active, q)
	}
}

func (m *matcher) deactivateIdleQueues() {
	m.active = slices.DeleteFunc(m.active, func(q *queue) bool {
		q.active = q.isDispatchable()
		return !q.active
	})
}
