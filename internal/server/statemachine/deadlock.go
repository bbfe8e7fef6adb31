package statemachine

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// A run that holds a lock and awaits a child deadlocks if that child, or a descendant, calls or locks the same
// entity. The holder publishes the children that it awaits to its entities, which then fail such requests. A
// descendant that is not awaited at every level queues like any other run. That condition can change without a
// message to the entity, so a timer checks it again.

// A run that awaits more than maxAwaitedChildren children counts as awaiting all of its children.
const maxAwaitedChildren = 64

// publishAwaitedChildren runs after each orchestration task that does not finish the run.
func (m *Machine) publishAwaitedChildren(run *runState, r *protocol.OrchestratorResponse) {
	run.AwaitedChildren = nil
	if run.AwaitedChildrenKnown = run.Parent != nil && r.SupportsExtensions &&
		len(r.AwaitedChildren) <= maxAwaitedChildren; run.AwaitedChildrenKnown {
		run.AwaitedChildren = r.AwaitedChildren
	}
	for _, section := range run.Sections {
		section.Refusable = r.SupportsExtensions
		if !records.IsFullyGranted(section) || section.PendingAckCount > 0 {
			continue
		}
		awaited := r.AwaitedChildren
		if !r.SupportsExtensions { // other SDKs do not report them, so every child started under the lock counts
			awaited = slices.Clip(section.AwaitedChildren)
			for _, action := range r.Actions {
				if child := action.GetCreateSubOrchestration(); child != nil {
					awaited = append(awaited, child.InstanceId)
				}
			}
		}
		if slices.Equal(awaited, section.AwaitedChildren) {
			continue
		}
		section.AwaitedChildren = awaited
		for _, id := range section.Entities {
			update := &protocol.Lock{Holder: run.getAddress(), Section: section.Id, AwaitedChildren: awaited}
			m.sendMessage(Ref{Hub: run.Ref.Hub, ID: id}, &protocol.Message_LockUpdate{LockUpdate: update})
		}
	}
}

// receiveLockUpdate also fails the requests that are queued already.
func (m *Machine) receiveLockUpdate(ref Ref, update *protocol.Lock) {
	e := m.getEntity(ref)
	if !e.isLockedBy(update.Holder) || e.Lock.Section != update.Section {
		return
	}
	e.Lock = proto.CloneOf(e.Lock) // the grant message references it
	e.Lock.AwaitedChildren = update.AwaitedChildren
	m.failDeadlockedRequests(e, firstDeadlockCheck)
}

const firstDeadlockCheck = 100 * time.Millisecond

func (m *Machine) scheduleDeadlockCheck(e *entityState, interval time.Duration) {
	if e.Lock.HasDeadlockCheck {
		return
	}
	e.Lock = proto.CloneOf(e.Lock)
	e.Lock.HasDeadlockCheck = true
	m.cache.markDirty(e)
	check := &protocol.DeadlockCheck{
		Lock:     &protocol.Lock{Holder: e.Lock.Holder, Section: e.Lock.Section},
		Interval: durationpb.New(interval),
	}
	m.addTimer(
		m.now.Add(interval),
		&protocol.Message{
			Hub:    e.Ref.Hub,
			Target: e.Ref.ID,
			Body:   &protocol.Message_DeadlockCheck{DeadlockCheck: check},
		},
	)
}

func (m *Machine) receiveDeadlockCheck(ref Ref, check *protocol.DeadlockCheck) {
	if e := m.getEntity(ref); e.isLockedBy(check.Lock.Holder) && e.Lock.Section == check.Lock.Section {
		e.Lock.HasDeadlockCheck = false
		m.failDeadlockedRequests(e, min(2*check.Interval.AsDuration(), time.Hour))
	}
}

func (m *Machine) failDeadlockedRequests(e *entityState, nextCheck time.Duration) {
	m.cache.markDirty(e)
	if len(e.Lock.AwaitedChildren) == 0 {
		return
	}
	failures := map[*protocol.Message]*protocol.TaskFailureDetails{}
	deadlocked := e.queue.RemoveIf(m.db, func(message *protocol.Message) bool {
		failure := m.detectDeadlock(e, getBlockedSender(message), nextCheck)
		if failure != nil {
			failures[message] = failure
		}
		return failure != nil
	})
	for _, message := range deadlocked {
		failure := failures[message]
		if lock := message.GetLock(); lock != nil {
			m.rejectLock(e, lock, failure)
		} else {
			m.sendOperationResult(e.Ref, message.GetOperation(), protocol.NewFailureResult(failure))
		}
	}
}

// getBlockedSender returns the run that waits for a queued call or lock request, or nil.
func getBlockedSender(message *protocol.Message) *protocol.Address {
	if op := message.GetOperation(); op.GetExpectsReply() {
		return op.Sender
	}
	return message.GetLock().GetHolder()
}

// detectDeadlock returns the failure for a request of sender if e's lock holder is waiting for sender, and otherwise nil.
// If the holder is waiting for an ancestor of sender, it schedules another check after nextCheck.
func (m *Machine) detectDeadlock(
	e *entityState,
	sender *protocol.Address,
	nextCheck time.Duration,
) *protocol.TaskFailureDetails {
	if sender == nil || len(e.Lock.GetAwaitedChildren()) == 0 || e.isLockedBy(sender) {
		return nil
	}
	const maxDepth = 64
	id, holder := sender.Instance, e.Lock.Holder
	below, isAwaited := "", true // the previous run of the walk, and whether each run so far awaits the previous one
	for range maxDepth {
		run := m.peekRun(Ref{Hub: e.Ref.Hub, ID: id})
		if run == nil || run.Parent == nil || (below != "" && run.Status.IsTerminal()) {
			return nil
		}
		isAwaited = isAwaited &&
			(below == "" || !run.AwaitedChildrenKnown || slices.Contains(run.AwaitedChildren, below))
		if run.isStartedBy(holder.Execution) {
			if !slices.Contains(e.Lock.AwaitedChildren, id) {
				return nil
			}
			if !isAwaited {
				m.scheduleDeadlockCheck(e, nextCheck)
				return nil
			}
			message := fmt.Sprintf("deadlock: %s is locked by the run %q, which is waiting for its child %q; "+
				"call the entity from the holder, or release the lock first", e.Ref.ID, holder.Instance, id)
			return &protocol.TaskFailureDetails{
				ErrorType:      protocol.DeadlockFailure,
				ErrorMessage:   message,
				IsNonRetriable: true,
			}
		}
		below, id = id, run.Parent.OrchestrationInstance.InstanceId
	}
	return nil
}

func (m *Machine) rejectLock(e *entityState, lock *protocol.Lock, failure *protocol.TaskFailureDetails) {
	refusal := &protocol.LockRefusal{Lock: lock, FailureDetails: failure}
	m.sendMessage(Ref{Hub: e.Ref.Hub, ID: lock.Holder.Instance}, &protocol.Message_LockRefusal{LockRefusal: refusal})
}

// receiveLockRefusal fails the lock request or, since the Durable Task protocol has no event for that, the whole run.
func (m *Machine) receiveLockRefusal(ref Ref, refusal *protocol.LockRefusal) {
	run, section := m.findCriticalSection(ref, refusal.Lock)
	if section == nil {
		return
	}
	if !section.Refusable {
		outcome := &protocol.ExecutionCompletedEvent{
			OrchestrationStatus: protocol.OrchestrationStatus_FAILED,
			FailureDetails:      refusal.FailureDetails,
		}
		m.finishRun(run, []*protocol.HistoryEvent{m.newTaskStartedEvent(run, true)}, noActionID, outcome)
		return
	}
	m.closeCriticalSection(run, section)
	m.pushToInbox(run, m.newEvent(&protocol.HistoryEvent_EntityOperationFailed{
		EntityOperationFailed: &protocol.EntityOperationFailedEvent{
			RequestId:      section.Id,
			FailureDetails: refusal.FailureDetails,
		},
	}))
}
