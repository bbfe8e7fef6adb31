package replay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Operation is a message for an entity.
type Operation struct {
	Target, Name string
	Input        protocol.Payload
}

// Signal sends op without awaiting a result. at is its scheduled time, or zero to send it immediately.
func (x *Execution) Signal(op Operation, at time.Time, call Call) error {
	if x.criticalSection.holdsEntity(op.Target) {
		return fmt.Errorf("%s is locked by this run, so it must be called, not signalled", op.Target)
	}
	actionSignature := signature{kind: signalKind, name: op.Name, target: op.Target}
	x.recordProgress(actionSignature)
	x.sendToEntity(actionSignature, &call, &protocol.SendEntityMessageAction{
		Message: &protocol.SendEntityMessageAction_EntityOperationSignaled{
			EntityOperationSignaled: &protocol.EntityOperationSignaledEvent{
				RequestId:        x.deriveStepID(),
				Operation:        op.Name,
				Input:            op.Input,
				TargetInstanceId: protocol.Optional(op.Target),
				ScheduledTime:    protocol.OptionalTime(at),
			},
		},
	})
	return nil
}

// CallOperation calls op. Inside a critical section it rejects a target that is not locked.
func (x *Execution) CallOperation(op Operation, call Call) (*Task, error) {
	if x.criticalSection != nil && !x.criticalSection.holdsEntity(op.Target) {
		return nil, fmt.Errorf("%s is not among the locked entities: calling it could deadlock", op.Target)
	}
	task := &Task{
		call:            call,
		signature:       signature{kind: entityCallKind, name: op.Name, target: op.Target},
		isEntityCall:    true,
		criticalSection: x.criticalSection,
	}
	x.addToTransaction(task)
	return x.startFirstAttempt(task, func() {
		id := x.deriveStepID()
		putEntry(&x.tasksByRequestID, id, task)
		task.step = x.sendToEntity(task.signature, &task.call, &protocol.SendEntityMessageAction{
			Message: &protocol.SendEntityMessageAction_EntityOperationCalled{
				EntityOperationCalled: &protocol.EntityOperationCalledEvent{
					RequestId:        id,
					Operation:        op.Name,
					Input:            op.Input,
					TargetInstanceId: protocol.Optional(op.Target),
					ParentInstanceId: protocol.Optional(x.instanceID),
				},
			},
		})
	}), nil
}

// RejectOperation returns a failed task for a call that could not be sent, so that a transaction does not commit
// without that call.
func (x *Execution) RejectOperation(failure *protocol.TaskFailureDetails) *Task {
	task := &Task{done: true, arrival: x.getCurrentArrival(), failure: failure}
	x.addToTransaction(task)
	return task
}

func (x *Execution) addToTransaction(call *Task) {
	if x.criticalSection != nil && x.criticalSection.atomic {
		x.criticalSection.calls = append(x.criticalSection.calls, call)
	}
}

func (x *Execution) sendToEntity(actionSignature signature, call *Call, action *protocol.SendEntityMessageAction) int32 {
	return x.steps.addStep(&protocol.OrchestratorAction_SendEntityMessage{
		SendEntityMessage: action,
	}, actionSignature, call)
}

// CriticalSection is a set of locked entities. An execution has at most one at a time.
type CriticalSection struct {
	execution *Execution
	id        string
	entities  []string // sorted
	atomic    bool
	calls     []*Task // recorded only in a transaction
}

func (s *CriticalSection) holdsEntity(entity string) bool {
	if s == nil {
		return false
	}
	_, found := slices.BinarySearch(s.entities, entity)
	return found
}

// Lock waits until the run holds the locks of all entities, and takes ownership of that slice. atomic starts a
// transaction. Lock returns a failure if the request is rejected.
func (x *Execution) Lock(entities []string, atomic bool) (*CriticalSection, *protocol.TaskFailureDetails) {
	if x.criticalSection != nil {
		return nil, protocol.NewInvalidFailure(errors.New("this run already holds a lock: taking a second could deadlock"))
	}
	if len(entities) == 0 {
		return nil, protocol.NewInvalidFailure(errors.New("there are no entities to lock"))
	}
	slices.Sort(entities)
	s := &CriticalSection{execution: x, id: x.deriveStepID(), entities: slices.Compact(entities), atomic: atomic}
	request := &protocol.EntityLockRequestedEvent{
		CriticalSectionId: s.id,
		LockSet:           s.entities,
		ParentInstanceId:  protocol.Optional(x.instanceID),
		Atomic:            atomic,
	}
	actionSignature := getLockSignature(request)
	x.sendToEntity(actionSignature, nil, &protocol.SendEntityMessageAction{
		Message: &protocol.SendEntityMessageAction_EntityLockRequested{EntityLockRequested: request},
	})
	x.criticalSection = s
	if failure := s.awaitReply(actionSignature); failure != nil {
		x.criticalSection = nil
		return nil, failure
	}
	return s, nil
}

// awaitReply waits for the reply to a lock request or a decision. The reply counts as progress, since a rewind
// cannot repeat either request.
func (s *CriticalSection) awaitReply(actionSignature signature) *protocol.TaskFailureDetails {
	reply := new(Task)
	putEntry(&s.execution.tasksByRequestID, s.id, reply)
	s.execution.Await(reply)
	s.execution.recordProgress(actionSignature)
	return reply.failure
}

// Unlock releases the locks of a critical section that is not a transaction. Further calls have no effect.
func (s *CriticalSection) Unlock() {
	if s.execution.criticalSection != s {
		return
	}
	s.execution.criticalSection = nil
	for _, entity := range s.entities {
		s.sendUnlock(&protocol.EntityUnlockSentEvent{TargetInstanceId: protocol.Optional(entity)})
	}
}

func (s *CriticalSection) sendUnlock(unlock *protocol.EntityUnlockSentEvent) {
	unlock.CriticalSectionId = s.id
	unlock.ParentInstanceId = protocol.Optional(s.execution.instanceID)
	s.execution.recordProgress(getUnlockSignature(unlock))
	s.execution.sendToEntity(getUnlockSignature(unlock), nil, &protocol.SendEntityMessageAction{
		Message: &protocol.SendEntityMessageAction_EntityUnlockSent{EntityUnlockSent: unlock},
	})
}

// FindUnreadFailure waits for a transaction's calls, and returns the first failed one whose result the code has
// not read, or nil. A commit that ignored it would apply only a part of the transaction.
func (s *CriticalSection) FindUnreadFailure() *Task {
	for _, call := range s.calls {
		s.execution.Await(call)
		if call.failure != nil && !call.resultRead {
			return call
		}
	}
	return nil
}

// Decide commits or aborts a transaction, and waits until every entity has applied the decision.
func (s *CriticalSection) Decide(decision protocol.Decision) {
	s.execution.criticalSection = nil
	for _, call := range s.calls {
		if !call.done {
			call.failure = &protocol.TaskFailureDetails{
				ErrorType:    protocol.AbortedFailure,
				ErrorMessage: "the transaction was aborted before the call had a result",
			}
			call.done = true
			call.arrival = s.execution.getCurrentArrival()
		}
	}
	unlock := &protocol.EntityUnlockSentEvent{Decision: decision}
	s.sendUnlock(unlock)
	s.awaitReply(getUnlockSignature(unlock))
}
