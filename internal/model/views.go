package model

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// The views are the JSON forms that the HTTP API and the command line share. They have no payloads,
// because each of the two has its own encoding for a payload that is not JSON.

// Run is the view of a run.
type Run struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Version   string            `json:"version,omitempty"`
	Status    string            `json:"status"` // pending, running, suspended, completed, failed or terminated.
	ParentID  string            `json:"parentId,omitempty"`
	Tags      map[string]string `json:"tags,omitempty"`
	Created   time.Time         `json:"created"`
	Updated   time.Time         `json:"updated"`
	Scheduled time.Time         `json:"scheduled,omitzero"`
	Ended     time.Time         `json:"ended,omitzero"`
	Failure   *Failure          `json:"failure,omitempty"`
	Stalled   string            `json:"stalled,omitempty"` // Why a worker cannot continue the run.
}

// NewRun returns the view of state, with which it shares Tags.
func NewRun(state *protocol.OrchestrationState) Run {
	return Run{
		ID:        state.GetInstanceId(),
		Name:      state.GetName(),
		Version:   state.GetVersion().GetValue(),
		Status:    state.GetOrchestrationStatus().DisplayName(),
		ParentID:  state.GetParentInstanceId().GetValue(),
		Tags:      state.GetTags(),
		Created:   protocol.ToTime(state.GetCreatedTimestamp()),
		Updated:   protocol.ToTime(state.GetLastUpdatedTimestamp()),
		Scheduled: protocol.ToTime(state.GetScheduledStartTimestamp()),
		Ended:     protocol.ToTime(state.GetCompletedTimestamp()),
		Failure:   NewFailure(state.GetFailureDetails()),
		Stalled:   state.GetStalled(),
	}
}

// Failure is the view of an error in user code.
type Failure struct {
	Type      string   `json:"type"` // The name of a declared error or of an exception class.
	Message   string   `json:"message"`
	Stack     string   `json:"stack,omitempty"`
	Permanent bool     `json:"permanent,omitempty"` // It is not retried.
	Cause     *Failure `json:"cause,omitempty"`
}

// NewFailure returns nil if details is nil.
func NewFailure(details *protocol.TaskFailureDetails) *Failure {
	if details == nil {
		return nil
	}
	return &Failure{
		Type:      details.ErrorType,
		Message:   details.ErrorMessage,
		Stack:     details.StackTrace.GetValue(),
		Permanent: details.IsNonRetriable,
		Cause:     NewFailure(details.InnerFailure),
	}
}

// String returns "Type: Message", without Type if that adds no information. It returns "" for nil.
func (f *Failure) String() string {
	if f == nil {
		return ""
	}
	isGenericType := f.Type == "" || f.Type == protocol.PlainFailure
	if isGenericType || f.Type == f.Message || strings.HasPrefix(f.Message, f.Type+": ") {
		return f.Message
	}
	return strings.TrimSuffix(f.Type+": "+f.Message, ": ")
}

// ParkedTask is the view of a task that is not dispatched because it repeatedly crashed its worker.
type ParkedTask struct {
	ID         string    `json:"id"` // The run or entity that the task blocks.
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	CrashCount int32     `json:"losses"` // The number of workers that disconnected while they ran the task.
	Since      time.Time `json:"since"`
}

// NewParkedTask returns the view of task.
func NewParkedTask(task *protocol.ParkedTask) ParkedTask {
	return ParkedTask{
		ID:         task.InstanceId,
		Kind:       task.Kind,
		Name:       task.Name,
		CrashCount: task.CrashCount,
		Since:      protocol.ToTime(task.Since),
	}
}

// HistoryEvent is the view of a history event. Its JSON equals that of perdure.HistoryEvent.
type HistoryEvent struct {
	Kind    string          `json:"kind"` // The event's name in the Durable Task protocol, such as taskScheduled.
	Time    time.Time       `json:"time"`
	Step    int             `json:"step"`    // The number of the step that the event confirms, or -1.
	Details json.RawMessage `json:"details"` // The event's fields in the protocol. Payloads are strings here.
}

// NewHistory returns the views of events, without the kinds that only other servers write. The result
// is never nil, so that it encodes as a JSON array.
func NewHistory(events []*protocol.HistoryEvent) ([]HistoryEvent, error) {
	history := make([]HistoryEvent, 0, len(events))
	for _, event := range events {
		kind, details, err := event.MarshalDetails()
		if err != nil {
			return nil, err
		}
		if kind != "" {
			history = append(history, HistoryEvent{
				Kind:    kind,
				Time:    protocol.ToTime(event.Timestamp),
				Step:    int(event.EventId),
				Details: details,
			})
		}
	}
	return history, nil
}
