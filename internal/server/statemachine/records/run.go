// Package records reads the stored records of runs and entities, and derives what
// follows from them alone. The command handlers and the queries both build on it.
package records

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// Run is a run's record. Its methods tolerate history chunks that are
// missing, as they can be for a reader beside the node that owns the run.
type Run struct {
	protocol.Instance
	Ref kv.Ref

	// These cache what the methods have read. Each is nil until then, and may be reset to nil at any time.
	HistoryChunks  [][]byte
	StartedEvent   *protocol.ExecutionStartedEvent
	CompletedEvent *protocol.ExecutionCompletedEvent
}

// ReadRun returns the run, or nil if there is none.
func ReadRun(db *kv.Buffer, ref kv.Ref) *Run {
	run := &Run{Ref: ref}
	if !db.Read(kv.RunTable.Key(ref), &run.Instance) {
		return nil
	}
	return run
}

// NewRunNotFoundError returns the error for a request about a run that does not exist.
func NewRunNotFoundError(ref kv.Ref) error {
	return protocol.Errorf(protocol.CodeNotFound, "no instance has the id %.300q", ref.ID)
}

// GetExecutionAddress returns the execution id that results for this run carry. It
// outlives a rewind, so that work that began before the failure can still report.
func (run *Run) GetExecutionAddress() string { return cmp.Or(run.FirstExecution, run.Execution) }

// GetTaskQueue returns the queue of the run's orchestration tasks. SDKs match names ignoring case.
func (run *Run) GetTaskQueue() kv.Queue {
	return kv.Queue{
		Hub:     run.Ref.Hub,
		Kind:    protocol.Kind_ORCHESTRATION,
		Name:    strings.ToLower(run.Name),
		Version: run.Version,
	}
}

// GetActivityQueue returns the queue of an activity that the run calls. Without a version it has the run's.
func (run *Run) GetActivityQueue(name string, version protocol.Payload) kv.Queue {
	return kv.Queue{
		Hub:     run.Ref.Hub,
		Kind:    protocol.Kind_ACTIVITY,
		Name:    strings.ToLower(name),
		Version: cmp.Or(version.GetValue(), run.Version),
	}
}

// ReadHistoryChunks returns the encoded history, a chunk for each orchestration task. Later chunks do not change the slice.
func (run *Run) ReadHistoryChunks(db *kv.Buffer) [][]byte {
	if run.HistoryChunks == nil {
		run.HistoryChunks = make([][]byte, 0, run.ChunkCount)
		db.PrefetchNumbered(kv.HistoryTable, run.Ref, 0, run.ChunkCount)
		for index := range run.ChunkCount { // a scan would also iterate over all uncommitted writes
			if chunk, found := db.Get(kv.HistoryTable.NumberedKey(run.Ref, index)); found {
				run.HistoryChunks = append(run.HistoryChunks, chunk)
			}
		}
	}
	return slices.Clip(run.HistoryChunks)
}

// ReadHistory returns the events of the current execution, for the caller to keep or change.
func (run *Run) ReadHistory(db *kv.Buffer) []*protocol.HistoryEvent {
	events, err := protocol.DecodeHistory(run.ReadHistoryChunks(db))
	kv.Must(err)
	return events
}

func (run *Run) readChunk(db *kv.Buffer, index uint64) []*protocol.HistoryEvent {
	var chunk protocol.HistoryChunk
	db.Read(kv.HistoryTable.NumberedKey(run.Ref, index), &chunk)
	return chunk.Events
}

// ReadStartedEvent returns the event that began the execution, which holds its input.
func (run *Run) ReadStartedEvent(db *kv.Buffer) *protocol.ExecutionStartedEvent {
	if run.StartedEvent != nil {
		return run.StartedEvent
	}
	var undelivered protocol.HistoryEvent
	if run.ChunkCount == 0 && db.Read(kv.InboxTable.NumberedKey(run.Ref, run.Inbox.GetHead()), &undelivered) {
		run.StartedEvent = undelivered.GetExecutionStarted()
	} else if events := run.readChunk(db, 0); len(events) > 1 {
		run.StartedEvent = events[1].GetExecutionStarted()
	}
	return run.StartedEvent
}

// ReadCompletedEvent returns the event that ended the run, or nil while it is live.
func (run *Run) ReadCompletedEvent(db *kv.Buffer) *protocol.ExecutionCompletedEvent {
	if run.CompletedEvent == nil && run.Status.IsTerminal() {
		if events := run.readChunk(db, run.ChunkCount-1); len(events) > 0 {
			run.CompletedEvent = events[len(events)-1].GetExecutionCompleted()
		}
	}
	return run.CompletedEvent
}

// Describe returns the run as clients see it. withOutput also adds the custom status.
func (run *Run) Describe(db *kv.Buffer, withOutput, withInput bool) *protocol.OrchestrationState {
	state := &protocol.OrchestrationState{
		InstanceId:              run.Ref.ID,
		Name:                    run.Name,
		Version:                 protocol.Optional(run.Version),
		OrchestrationStatus:     run.Status,
		ScheduledStartTimestamp: run.ScheduledStart,
		CreatedTimestamp:        ToTimestamp(run.Created),
		LastUpdatedTimestamp:    ToTimestamp(run.Updated),
		ExecutionId:             protocol.Optional(run.Execution),
		ParentInstanceId:        protocol.Optional(run.Parent.GetOrchestrationInstance().GetInstanceId()),
		Tags:                    run.Tags,
		Stalled:                 run.Stalled,
	}
	if run.Status.IsTerminal() {
		state.CompletedTimestamp = state.LastUpdatedTimestamp
	}
	if run.Status == protocol.OrchestrationStatus_FAILED {
		state.FailureDetails = run.ReadCompletedEvent(db).GetFailureDetails()
	}
	if withOutput {
		state.Output = run.ReadCompletedEvent(db).GetResult()
		state.CustomStatus = run.CustomStatus
	}
	if withInput {
		state.Input = run.ReadStartedEvent(db).GetInput()
	}
	return state
}

// IsFullyGranted reports whether a critical section holds all of its locks.
func IsFullyGranted(section *protocol.CriticalSection) bool {
	return int(section.GrantedCount) == len(section.Entities)
}

// ReadParkedTasks returns the parked tasks of a run or an entity.
func ReadParkedTasks(db *kv.Buffer, ref kv.Ref) (tasks []*protocol.Task) {
	for _, row := range db.ScanAll(kv.PrefixRange(kv.ParkedTable.Key(ref))) {
		tasks = append(tasks, kv.Decode[protocol.Task](row.Value))
	}
	return tasks
}

// ToTimestamp converts a time as records store it.
func ToTimestamp(unixNanos int64) *timestamppb.Timestamp {
	return timestamppb.New(time.Unix(0, unixNanos))
}
