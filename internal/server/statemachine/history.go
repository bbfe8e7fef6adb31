package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// noActionID is the id of every event that confirms no action. It must not be zero, because the .NET SDK drops a
// result whose id it has seen before.
const noActionID = -1

func (m *Machine) newEvent(body protocol.EventBody) *protocol.HistoryEvent {
	return &protocol.HistoryEvent{EventId: noActionID, Timestamp: m.nowTimestamp, Event: body}
}

// appendHistory stores the events of one orchestration task as one immutable record.
func (m *Machine) appendHistory(run *runState, events []*protocol.HistoryEvent) {
	chunk := kv.Encode(&protocol.HistoryChunk{Events: events})
	m.db.Insert(kv.HistoryTable.NumberedKey(run.Ref, run.ChunkCount), chunk)
	run.ChunkCount++
	run.HistoryBytes += int64(len(chunk))
	if run.HistoryChunks != nil {
		run.HistoryChunks = append(run.HistoryChunks, chunk)
	}
	m.markUpdated(run)
}

func (m *Machine) dropHistory(run *runState) {
	for chunk := range run.ChunkCount {
		m.db.Delete(kv.HistoryTable.NumberedKey(run.Ref, chunk))
	}
	run.ChunkCount, run.HistoryBytes, run.HistoryChunks, run.sticky = 0, 0, nil, stickyWorker{}
}
