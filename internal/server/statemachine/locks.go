package statemachine

import "github.com/perdure-dev/perdure/internal/protocol"

// This file has the entity's side of locking. criticalsections.go has the run's side.

// isLockedBy reports whether sender holds the lock of e, so that its operations bypass the queue.
func (e *entityState) isLockedBy(sender *protocol.Address) bool {
	return sender != nil && e.Lock != nil && !e.Lock.Released &&
		e.Lock.Holder.Instance == sender.Instance && e.Lock.Holder.Execution == sender.Execution
}

// receiveLock queues the request behind earlier work.
func (m *Machine) receiveLock(ref Ref, lock *protocol.Lock) {
	e := m.getEntity(ref)
	if failure := m.detectDeadlock(e, lock.Holder, firstDeadlockCheck); failure != nil {
		m.rejectLock(e, lock, failure)
		return
	}
	if e.Lock == nil && e.queue.Len() == 0 {
		m.grantLock(e, lock)
	} else {
		e.queue.Push(m.db, &protocol.Message{Body: &protocol.Message_Lock{Lock: lock}})
	}
	m.advanceEntity(e)
}

func (m *Machine) grantLock(e *entityState, lock *protocol.Lock) {
	e.Lock = lock
	m.sendMessage(
		Ref{Hub: e.Ref.Hub, ID: lock.Holder.Instance},
		&protocol.Message_Grant{Grant: &protocol.LockGrant{Lock: lock, Entity: e.Ref.ID}},
	)
}

// receiveUnlock bypasses the queue, but takes effect only after the holder's earlier calls.
func (m *Machine) receiveUnlock(ref Ref, unlock *protocol.Lock) {
	e := m.getEntity(ref)
	if !e.isLockedBy(unlock.Holder) || e.Lock.Section != unlock.Section {
		return
	}
	e.Lock = &protocol.Lock{
		Holder:   unlock.Holder,
		Section:  unlock.Section,
		Atomic:   e.Lock.Atomic,
		Decision: unlock.Decision,
		Released: true,
	}
	if e.Lock.Atomic && unlock.Decision != protocol.Decision_COMMIT {
		m.discardCalls(e)
	}
	m.advanceEntity(e)
}

func (m *Machine) endLock(e *entityState) {
	if e.Lock.Atomic {
		m.applyDecision(e)
	}
	e.Lock = nil
}
