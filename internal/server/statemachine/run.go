package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// runState is a run in the cache.
type runState struct {
	cacheMetadata
	records.Run
	inbox    eventQueue
	backlogs []*eventBacklog // in the order of Instance.Backlogs
	indexed  indexEntry      // the stored index entry

	// The remaining fields are not stored, and may be lost at any time.
	sticky            stickyWorker
	speculationFailed bool // the result of a speculative task could not be accepted
	needsRecheck      bool // a worker requested an orchestration task
}

type eventQueue = kv.Mailbox[protocol.HistoryEvent, *protocol.HistoryEvent]

// indexEntry holds the indexed fields of a run. The zero value means that the run is not indexed.
type indexEntry struct {
	exists         bool
	status         protocol.OrchestrationStatus
	created, ended int64
}

// getRun returns the run, or nil if there is none.
func (m *Machine) getRun(ref Ref) *runState {
	if entry, ok := m.cache.get(cacheKey{table: kv.RunTable, Ref: ref}); ok {
		return entry.(*runState)
	}
	data, found := m.db.Get(kv.RunTable.Key(ref))
	if !found {
		return nil
	}
	return m.decodeRun(ref, data)
}

// getReaderFor returns a Machine that can read the run with the given id: m itself or, for a run in another node's
// partition, a temporary Machine over the committed data.
func (m *Machine) getReaderFor(id string) *Machine {
	if m.Owns(id) {
		return m
	}
	return &Machine{db: kv.NewBuffer(m.db.Reader()), cache: newCache(), now: m.now}
}

// peekRun is getRun for a run in any partition. The caller must not modify the result.
func (m *Machine) peekRun(ref Ref) *runState { return m.getReaderFor(ref.ID).getRun(ref) }

func (m *Machine) decodeRun(ref Ref, data []byte) *runState {
	run := &runState{Ref: ref}
	kv.Must(run.UnmarshalVT(data))
	run.indexed = run.getIndexEntry()
	m.cacheRun(run)
	return run
}

func (m *Machine) cacheRun(run *runState) {
	run.inbox = kv.OpenMailbox[protocol.HistoryEvent](kv.InboxTable, run.Ref, &run.Inbox)
	for _, record := range run.Backlogs {
		run.backlogs = append(run.backlogs, openBacklog(run.Ref, record))
	}
	m.cache.add(cacheKey{table: kv.RunTable, Ref: run.Ref}, run)
}

func (run *runState) getAddress() *protocol.Address {
	return &protocol.Address{Instance: run.Ref.ID, Execution: run.GetExecutionAddress()}
}

func (run *runState) estimateBytes() int {
	weight := entryOverheadBytes + run.inbox.EstimateBytes() + len(run.CustomStatus.GetValue()) +
		len(run.StartedEvent.GetInput().GetValue()) + run.CompletedEvent.SizeVT()
	for _, backlog := range run.backlogs {
		weight += backlog.EstimateBytes()
	}
	for key, value := range run.Tags {
		weight += len(key) + len(value)
	}
	if run.HistoryChunks != nil {
		weight += int(run.HistoryBytes)
	}
	return weight
}

func (run *runState) save(m *Machine) bool {
	m.db.Set(kv.RunTable.Key(run.Ref), kv.Encode(&run.Instance), run.indexed.exists)
	m.updateIndexes(run, run.getIndexEntry())
	return !run.Status.IsTerminal()
}

func (run *runState) getIndexEntry() indexEntry {
	entry := indexEntry{exists: true, status: run.Status, created: run.Created}
	if run.Status.IsTerminal() {
		entry.ended = run.Updated
	}
	return entry
}

func (m *Machine) updateIndexes(run *runState, next indexEntry) {
	if next == run.indexed {
		return
	}
	run.indexed.visitKeys(run.Ref, m.db.Delete)
	next.visitKeys(run.Ref, func(key string) { m.db.Insert(key, nil) })
	run.indexed = next
}

func (e indexEntry) visitKeys(ref Ref, visit func(string)) {
	if !e.exists {
		return
	}
	visit(kv.CreatedIndex.IndexKey(ref, e.status, e.created))
	if e.status.IsTerminal() {
		visit(kv.EndedIndex.IndexKey(ref, e.status, e.ended))
	}
}

// markUpdated records a change that is visible to clients.
func (m *Machine) markUpdated(run *runState) {
	run.Updated = m.now.UnixNano()
	m.cache.markDirty(run)
}

// deleteRun deletes a finished run and everything stored for it.
func (m *Machine) deleteRun(run *runState) {
	m.passChildrenToParent(run)
	m.dropHistory(run)
	m.dropPendingEvents(run)
	m.dropEarlierChildren(run)
	if run.Status == protocol.OrchestrationStatus_FAILED {
		m.db.Delete(kv.RewindPlanTable.Key(run.Ref))
	}
	m.discardParked(run)
	m.updateIndexes(run, indexEntry{})
	m.db.Delete(kv.RunTable.Key(run.Ref))
	m.cache.remove(run)
}
