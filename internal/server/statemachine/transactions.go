package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// A transaction is a critical section whose entities stage their state and their outgoing messages. Workers see
// only ordinary batches, so it works for entities in any language. The run's record holds the decision, written in
// the same commit as its history event; the entities then apply it.

func (m *Machine) decideTransaction(run *runState, section *protocol.CriticalSection, decision protocol.Decision) {
	if section.PendingAckCount > 0 {
		return
	}
	if decision != protocol.Decision_COMMIT {
		decision = protocol.Decision_ABORT
	}
	section.PendingAckCount = section.GrantedCount
	for _, id := range section.Entities {
		unlock := &protocol.Lock{Holder: run.getAddress(), Section: section.Id, Decision: decision}
		m.sendMessage(Ref{Hub: run.Ref.Hub, ID: id}, &protocol.Message_Unlock{Unlock: unlock})
	}
	m.reportIfAcknowledged(run, section)
}

func (m *Machine) receiveDecisionAck(ref Ref, lock *protocol.Lock) {
	if run, section := m.findCriticalSection(ref, lock); section != nil {
		section.PendingAckCount--
		m.cache.markDirty(run)
		m.reportIfAcknowledged(run, section)
	}
}

func (m *Machine) reportIfAcknowledged(run *runState, section *protocol.CriticalSection) {
	if section.PendingAckCount == 0 {
		run.removeCriticalSection(section)
		m.deliverEvent(run.Ref.Hub, run.getAddress(), &protocol.HistoryEvent_EntityOperationCompleted{
			EntityOperationCompleted: &protocol.EntityOperationCompletedEvent{RequestId: section.Id},
		})
	}
}

// getWorkingState returns the state that the entity's next operation sees.
func (m *Machine) getWorkingState(e *entityState) protocol.Payload {
	if !e.HasStagedChange {
		return e.ReadState(m.db)
	}
	if e.HasStagedState && e.stagedState == nil {
		e.stagedState = records.ReadPayload(m.db, kv.StagedStateTable.Key(e.Ref))
	}
	return e.stagedState
}

// stageBatch stores the changes of a batch so that only the transaction sees them.
func (m *Machine) stageBatch(e *entityState, r *protocol.EntityBatchResult) {
	if !isSamePayload(r.EntityState, m.getWorkingState(e)) {
		m.dropStagedState(e)
		e.stagedState, e.HasStagedChange, e.HasStagedState = r.EntityState, true, r.EntityState != nil
		if e.HasStagedState {
			m.db.Insert(kv.StagedStateTable.Key(e.Ref), []byte(e.stagedState.Value))
		}
	}
	for _, action := range r.Actions {
		at, message := m.buildEntityMessage(e.Ref.Hub, action)
		message.At = at
		e.stagedMessages.Push(m.db, message)
	}
}

func (m *Machine) dropStagedState(e *entityState) {
	if e.HasStagedState {
		m.db.Delete(kv.StagedStateTable.Key(e.Ref))
	}
	e.stagedState, e.HasStagedChange, e.HasStagedState = nil, false, false
}

// discardCalls drops the calls of an aborted transaction, including one that a worker is executing.
func (m *Machine) discardCalls(e *entityState) {
	m.cancelBatch(e)
	e.holderQueue.Drop(m.db, e.holderQueue.Len())
	e.UnbatchedCount = 0
	e.resetAttempts()
}

// applyDecision runs when the transaction has no calls left on the entity.
func (m *Machine) applyDecision(e *entityState) {
	if e.Lock.Decision == protocol.Decision_COMMIT {
		if e.HasStagedChange {
			m.setState(e, m.getWorkingState(e))
		}
		for e.stagedMessages.Len() > 0 {
			message := e.stagedMessages.Pop(m.db)
			at := message.At
			message.At = nil
			m.routeMessageAt(at, message)
		}
	}
	m.dropStagedState(e)
	e.stagedMessages.Drop(m.db, e.stagedMessages.Len())
	if e.Lock.Decision != protocol.Decision_UNDECIDED {
		m.sendMessage(
			Ref{Hub: e.Ref.Hub, ID: e.Lock.Holder.Instance},
			&protocol.Message_DecisionAck{DecisionAck: e.Lock},
		)
	}
}
