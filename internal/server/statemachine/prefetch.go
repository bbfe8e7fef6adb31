package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// PrefetchRequest announces a request that is about to be applied, so that its keys are read in one batch with
// others.
func (m *Machine) PrefetchRequest(hub string, r *protocol.Request) {
	if !m.db.CanPrefetch() {
		return
	}
	if ref := (Ref{Hub: hub, ID: r.GetTargetID()}); ref.ID != "" && m.Owns(ref.ID) {
		m.prefetchTarget(ref)
		if r.DeduplicationID() != "" {
			m.db.Prefetch(
				kv.DeduplicationKey(ref, r.Command().Deduplication, protocol.ToRequestUUID(r.DeduplicationID())),
			)
		}
	}
	for _, action := range r.GetCompleteOrchestrationTask().GetActions() {
		message := action.GetSendEntityMessage()
		m.prefetchTargets(
			hub,
			action.GetCreateSubOrchestration().GetInstanceId(),
			action.GetSendEvent().GetInstance().GetInstanceId(),
			message.GetEntityOperationCalled().
				GetTargetInstanceId().
				GetValue(),
			message.GetEntityOperationSignaled().GetTargetInstanceId().GetValue(),
		)
		m.prefetchTargets(hub, message.GetEntityLockRequested().GetLockSet()...)
	}
	for _, action := range r.GetCompleteBatch().GetActions() {
		m.prefetchTargets(
			hub,
			action.GetSendSignal().GetInstanceId(),
			action.GetStartNewOrchestration().GetInstanceId(),
		)
	}
}

func (m *Machine) prefetchTargets(hub string, ids ...string) {
	for _, id := range ids {
		m.prefetchTarget(Ref{Hub: hub, ID: protocol.NormalizeID(id)})
	}
}

func (m *Machine) prefetchTarget(ref Ref) {
	switch {
	case !m.db.CanPrefetch() || ref.ID == "" || !m.Owns(ref.ID):
	case !protocol.IsEntityID(ref.ID):
		if !m.cache.has(cacheKey{table: kv.RunTable, Ref: ref}) {
			m.db.Prefetch(kv.RunTable.Key(ref))
		}
	case !m.cache.has(cacheKey{table: kv.EntityTable, Ref: ref}):
		m.db.Prefetch(kv.EntityTable.Key(ref))
		m.db.Prefetch(kv.StateTable.Key(ref))
	}
}
