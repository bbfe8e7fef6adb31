package statemachine

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// GetQueue returns the queue of task.
func GetQueue(task *protocol.Task) Queue {
	return Queue{Hub: task.Hub, Kind: task.Kind, Name: task.Name, Version: task.Version}
}

// Assignee is the worker that gets an assignment.
type Assignee struct {
	// ID is positive, and unique during the lifetime of the Machine.
	ID uint64
	// Sticky means that the worker caches executions between orchestration tasks.
	Sticky bool
	// Filter selects the entity operations that the worker implements. Nil means all.
	Filter interface{ Matches(Queue) bool }
}

// Assignment is one delivery of a task. It is not stored: after a restart the task is ready again.
type Assignment struct {
	Task     *protocol.Task
	Assignee Assignee
	Token    string

	events            []*protocol.HistoryEvent // the new events of an orchestration task
	previousTaskToken string                   // the orchestration task after which an activity's worker may speculate
	consumedCount     int                      // from the inbox or the entity's queue
	refills           []int                    // from each of the run's backlogs
}

// BuildWorkItem builds the work item of a, or returns nil if its task was canceled. Every item other than an
// orchestration task must be withheld until the next commit.
func (m *Machine) BuildWorkItem(a *Assignment) (item *protocol.WorkItem) {
	switch a.Task.Kind {
	case protocol.Kind_ORCHESTRATION:
		item = m.buildOrchestrationItem(a)
	case protocol.Kind_ACTIVITY:
		item = m.buildActivityItem(a)
	case protocol.Kind_ENTITY:
		item = m.buildBatchItem(a)
	}
	if item != nil {
		item.CompletionToken = a.Token
	}
	return item
}

// RejectResult fails an assignment whose result is invalid.
func (m *Machine) RejectResult(a *Assignment, cause error) {
	switch a.Task.Kind {
	case protocol.Kind_ORCHESTRATION:
		if run := m.consumeTaskEvents(a); run != nil {
			m.failRun(run, a.events, cause)
		}
	case protocol.Kind_ACTIVITY:
		m.CompleteActivity(a, &protocol.ActivityResponse{FailureDetails: protocol.NewInvalidFailure(cause)})
	case protocol.Kind_ENTITY:
		if e := m.findBatchOwner(a.Task); e != nil {
			m.rejectBatch(e, a, cause)
		}
	}
}

func (m *Machine) newTask(q Queue, target string) *protocol.Task {
	return &protocol.Task{Seq: m.nextSeq(), Hub: q.Hub, Kind: q.Kind, Name: q.Name, Version: q.Version, Target: target}
}

// enqueueTask requires that task has the highest sequence number so far. The record stays until the task
// completes, so a worker crash loses nothing.
func (m *Machine) enqueueTask(task *protocol.Task) {
	m.db.Insert(GetQueue(task).Key(task.Seq), kv.Encode(task))
	m.effects.Ready = append(m.effects.Ready, task)
}

func (m *Machine) dequeueTask(task *protocol.Task) { m.db.Delete(GetQueue(task).Key(task.Seq)) }

// enqueueTaskAt also returns a task from the partition of its rate limit.
func (m *Machine) enqueueTaskAt(at time.Time, task *protocol.Task) {
	task.PartitionKey = ""
	m.routeMessageAt(
		timestamppb.New(at),
		&protocol.Message{Hub: task.Hub, Target: task.Target, Body: &protocol.Message_Retry{Retry: task}},
	)
}

// requeueTask appends a postponed or parked task to its queue.
func (m *Machine) requeueTask(task *protocol.Task) {
	owner, ok := m.findTaskOwner(task)
	if !ok {
		return
	}
	task.Seq = m.nextSeq()
	if owner.task != nil {
		*owner.task = task.Seq
		m.cache.markDirty(owner.cacheEntry)
	}
	m.showStall(owner, task)
	m.enqueueTask(task)
}

// Postpone stores task as a timer that fires after delay. A non-empty reason is shown on the run or entity until
// its next orchestration task or batch succeeds.
func (m *Machine) Postpone(task *protocol.Task, delay time.Duration, reason string) {
	m.dequeueTask(task)
	owner, ok := m.findTaskOwner(task)
	if !ok {
		return
	}
	task.Stalled = protocol.TruncateText(strings.ToValidUTF8(reason, ""), maxStallBytes)
	m.showStall(owner, task)
	m.incrementCounter(task.Hub, Redeliveries, 1)
	m.enqueueTaskAt(m.now.Add(delay), task)
}

const maxStallBytes = 4096

// showStall moves the reason for a postponement from the task to its run or entity, if that is on this node.
func (m *Machine) showStall(owner taskOwner, task *protocol.Task) {
	if task.Stalled == "" || owner.stalled == nil {
		return
	}
	*owner.stalled, task.Stalled = task.Stalled, ""
	if run, ok := owner.cacheEntry.(*runState); ok {
		run.StalledActivity = nil
		if task.Kind == protocol.Kind_ACTIVITY {
			run.StalledActivity = wrapperspb.Int32(task.Activity.TaskId)
		}
	}
	m.cache.markDirty(owner.cacheEntry)
}

// taskOwner is the run or entity of a task, with pointers to its task-related fields. A run has many activities,
// so for an activity task is nil, stalled is set only while the execution awaits it, and nothing is set if the run
// is on another node.
type taskOwner struct {
	cacheEntry
	task      *uint64
	stalled   *string
	hasParked *bool
}

// findTaskOwner returns false for a canceled task.
func (m *Machine) findTaskOwner(task *protocol.Task) (taskOwner, bool) {
	switch task.Kind {
	case protocol.Kind_ORCHESTRATION:
		if run := m.findOrchestrationTaskOwner(task); run != nil {
			return taskOwner{cacheEntry: run, task: &run.Task, stalled: &run.Stalled, hasParked: &run.HasParked}, true
		}
	case protocol.Kind_ENTITY:
		if e := m.findBatchOwner(task); e != nil {
			return taskOwner{cacheEntry: e, task: &e.Task, stalled: &e.Stalled, hasParked: &e.HasParked}, true
		}
	case protocol.Kind_ACTIVITY:
		if !m.Owns(task.Target) {
			return taskOwner{}, m.isActivityNeeded(task)
		}
		if m.isActivityNeeded(task) {
			run := m.getRun(Ref{Hub: task.Hub, ID: task.Target})
			found := taskOwner{cacheEntry: run, hasParked: &run.HasParked}
			if !run.Status.IsTerminal() && run.GetExecutionAddress() == task.Execution {
				found.stalled = &run.Stalled
			}
			return found, true
		}
	}
	return taskOwner{}, false
}

// ListQueues returns the non-empty queues. It reads one task of each.
func (m *Machine) ListQueues() (queues []Queue) {
	rest := kv.PrefixRange(kv.TaskTable.Prefix())
	for {
		first, found := m.db.First(rest)
		if !found {
			return queues
		}
		q := GetQueue(kv.Decode[protocol.Task](first.Value))
		queues = append(queues, q)
		rest.Start = kv.NextKey(q.Key(kv.MaxSeq))
	}
}

// ListTasks returns the first tasks of q with a sequence number above seq, limited by count and approximately by
// bytes. It also reports whether the queue has no more.
func (m *Machine) ListTasks(q Queue, seq uint64, count, bytes int) (tasks []*protocol.Task, complete bool) {
	rows, complete := m.db.Scan(kv.KeyRange(q.Key(seq+1), q.Key(kv.MaxSeq)), kv.Limit{Rows: count, Bytes: bytes})
	for _, row := range rows {
		task := kv.Decode[protocol.Task](row.Value)
		m.prefetchTarget(Ref{Hub: task.Hub, ID: task.Target})
		tasks = append(tasks, task)
	}
	return tasks, complete
}
