package statemachine

import (
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// A run acquires its locks sequentially, and receives each grant before it requests the next lock. Its record
// therefore lists exactly the locks that it holds, and a grant for which no critical section exists, because the
// run has finished, is released.

// sortLockSet returns set in the engine's lock order. SDKs sort differently, and two orders would deadlock.
func sortLockSet(l protocol.Limits, set []string) ([]string, error) {
	const maxLockSet = 10_000
	if len(set) > maxLockSet {
		return nil, fmt.Errorf("a lock covers %d entities; the limit is %d", len(set), maxLockSet)
	}
	ordered := make([]string, len(set))
	for i, id := range set {
		var err error
		if ordered[i], err = l.NormalizeEntityID(id); err != nil {
			return nil, err
		}
	}
	slices.Sort(ordered)
	return slices.Compact(ordered), nil
}

func (m *Machine) openCriticalSection(run *runState, request *protocol.EntityLockRequestedEvent) {
	entities, err := sortLockSet(m.config.Limits, request.LockSet)
	kv.Must(err)
	section := &protocol.CriticalSection{Id: request.CriticalSectionId, Entities: entities, Atomic: request.Atomic}
	run.Sections = append(run.Sections, section)
	m.requestNextLock(run, section)
}

func (m *Machine) requestNextLock(run *runState, section *protocol.CriticalSection) {
	if !records.IsFullyGranted(section) {
		lock := &protocol.Lock{Holder: run.getAddress(), Section: section.Id, Atomic: section.Atomic}
		m.sendMessage(
			Ref{Hub: run.Ref.Hub, ID: section.Entities[section.GrantedCount]},
			&protocol.Message_Lock{Lock: lock},
		)
		return
	}
	m.deliverEvent(run.Ref.Hub, run.getAddress(), &protocol.HistoryEvent_EntityLockGranted{
		EntityLockGranted: &protocol.EntityLockGrantedEvent{CriticalSectionId: section.Id},
	})
}

func (run *runState) findCriticalSection(id string) *protocol.CriticalSection {
	for _, section := range run.Sections {
		if section.Id == id {
			return section
		}
	}
	return nil
}

// findCriticalSection returns a nil section if the holder of lock has finished or released it.
func (m *Machine) findCriticalSection(ref Ref, lock *protocol.Lock) (*runState, *protocol.CriticalSection) {
	run := m.getRun(ref)
	if run == nil || run.GetExecutionAddress() != lock.Holder.Execution {
		return nil, nil
	}
	return run, run.findCriticalSection(lock.Section)
}

func (m *Machine) receiveGrant(ref Ref, grant *protocol.LockGrant) {
	run, section := m.findCriticalSection(ref, grant.Lock)
	if section == nil || records.IsFullyGranted(section) || section.Entities[section.GrantedCount] != grant.Entity {
		m.releaseLock(Ref{Hub: ref.Hub, ID: grant.Entity}, grant.Lock.Holder, grant.Lock.Section)
		return
	}
	section.GrantedCount++
	m.cache.markDirty(run)
	m.requestNextLock(run, section)
}

func (m *Machine) releaseLock(entity Ref, holder *protocol.Address, section string) {
	m.sendMessage(entity, &protocol.Message_Unlock{Unlock: &protocol.Lock{Holder: holder, Section: section}})
}

// applyUnlock releases one entity. The Python and .NET SDKs may unlock before the grant, which releases the whole
// critical section.
func (m *Machine) applyUnlock(run *runState, unlock *protocol.EntityUnlockSentEvent) {
	section := run.findCriticalSection(unlock.CriticalSectionId)
	if section == nil {
		return
	}
	if section.Atomic && records.IsFullyGranted(section) {
		m.decideTransaction(run, section, unlock.Decision)
		return
	}
	if !records.IsFullyGranted(section) {
		m.closeCriticalSection(run, section)
		return
	}
	target, _ := protocol.NormalizeEntityID(unlock.TargetInstanceId.GetValue())
	if i, held := slices.BinarySearch(section.Entities, target); held {
		m.releaseLock(Ref{Hub: run.Ref.Hub, ID: target}, run.getAddress(), section.Id)
		section.Entities = slices.Delete(section.Entities, i, i+1)
		section.GrantedCount--
	}
	if len(section.Entities) == 0 {
		m.closeCriticalSection(run, section)
	}
}

func (m *Machine) closeCriticalSection(run *runState, section *protocol.CriticalSection) {
	for _, id := range section.Entities[:section.GrantedCount] {
		m.releaseLock(Ref{Hub: run.Ref.Hub, ID: id}, run.getAddress(), section.Id)
	}
	run.removeCriticalSection(section)
}

func (run *runState) removeCriticalSection(section *protocol.CriticalSection) {
	run.Sections = slices.DeleteFunc(run.Sections, func(s *protocol.CriticalSection) bool { return s == section })
}

// closeCriticalSections releases every lock of a finishing execution, including partially acquired sets. That
// aborts an undecided transaction.
func (m *Machine) closeCriticalSections(run *runState) {
	for len(run.Sections) > 0 {
		m.closeCriticalSection(run, run.Sections[0])
	}
}
