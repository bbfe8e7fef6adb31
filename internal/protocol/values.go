package protocol

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Payload is an input, an output or a state. Nil, for none, differs from empty.
type Payload = *wrapperspb.StringValue

// Optional wraps s, and gives nil for the empty string.
func Optional(s string) *wrapperspb.StringValue {
	if s == "" {
		return nil
	}
	return wrapperspb.String(s)
}

// OptionalTime converts t, and gives nil for the zero time.
func OptionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// ToTime is the reverse of OptionalTime.
func ToTime(t *timestamppb.Timestamp) time.Time {
	if !t.IsValid() {
		return time.Time{}
	}
	return t.AsTime()
}

// IsTerminal reports whether a run with this status has finished.
func (s OrchestrationStatus) IsTerminal() bool {
	switch s {
	case OrchestrationStatus_COMPLETED, OrchestrationStatus_FAILED, OrchestrationStatus_TERMINATED, OrchestrationStatus_CANCELED:
		return true
	default:
		return false
	}
}

// DisplayName is the status as users read and type it, such as "running".
func (s OrchestrationStatus) DisplayName() string { return strings.ToLower(s.String()) }

// EventBody is what a HistoryEvent holds.
type EventBody = isHistoryEvent_Event

// IsConfirmation reports whether the event records an action of the orchestration's code.
func (e *HistoryEvent) IsConfirmation() bool {
	switch e.Event.(type) {
	case *HistoryEvent_TaskScheduled, *HistoryEvent_SubOrchestrationInstanceCreated, *HistoryEvent_TimerCreated,
		*HistoryEvent_EventSent, *HistoryEvent_EntityOperationSignaled, *HistoryEvent_EntityOperationCalled,
		*HistoryEvent_EntityLockRequested, *HistoryEvent_EntityUnlockSent:
		return true
	default:
		return false
	}
}

// GetFailure returns the details of a failed activity, child or entity call, and whether the event is one.
func (e *HistoryEvent) GetFailure() (details *TaskFailureDetails, failed bool) {
	switch body := e.Event.(type) {
	case *HistoryEvent_TaskFailed:
		return body.TaskFailed.FailureDetails, true
	case *HistoryEvent_SubOrchestrationInstanceFailed:
		return body.SubOrchestrationInstanceFailed.FailureDetails, true
	case *HistoryEvent_EntityOperationFailed:
		return body.EntityOperationFailed.FailureDetails, true
	default:
		return nil, false
	}
}

// ActionBody is what an OrchestratorAction holds.
type ActionBody = isOrchestratorAction_Action

// MessageBody is what a Message holds.
type MessageBody = isMessage_Body

// Call is what a Request holds.
type Call = isRequest_Call

// ReplyBody is what a Reply holds.
type ReplyBody = isReply_Answer

// DecodeHistory returns the events of encoded HistoryChunks.
func DecodeHistory(chunks [][]byte) ([]*HistoryEvent, error) {
	var all HistoryChunk
	for _, chunk := range chunks {
		if err := all.UnmarshalVT(chunk); err != nil {
			return nil, err
		}
	}
	return all.Events, nil
}

// SetEncodedPast makes r encode as if its PastEvents held those of encoded HistoryChunks.
// Only their tags change, which avoids decoding the whole history for every orchestration task.
func (r *OrchestratorRequest) SetEncodedPast(chunks [][]byte) error {
	const eventTag, pastEventTag = 1<<3 | byte(protowire.BytesType), 3<<3 | byte(protowire.BytesType)
	past := slices.Concat(chunks...)
	for rest := past; len(rest) > 0; {
		_, n := protowire.ConsumeBytes(rest[1:])
		if rest[0] != eventTag || n < 0 {
			return errMalformed
		}
		rest[0] = pastEventTag
		rest = rest[1+n:]
	}
	r.ProtoReflect().SetUnknown(past)
	return nil
}

// NewSuccessResult returns the result of an operation that returned output.
func NewSuccessResult(output Payload) *OperationResult {
	return &OperationResult{Outcome: &OperationResult_Success{Success: &OperationResultSuccess{Result: output}}}
}

// NewFailureResult returns the result of an operation that failed.
func NewFailureResult(failure *TaskFailureDetails) *OperationResult {
	return &OperationResult{Outcome: &OperationResult_Failure{Failure: &OperationResultFailure{FailureDetails: failure}}}
}

// DisplayName is what users call the code that does this kind of work.
func (k Kind) DisplayName() string { return [...]string{"orchestration", "activity", "entity"}[k] }

// BuildRequest returns the request that the engine would make once it has an activity's result.
func (o *SpeculationOffer) BuildRequest(now time.Time, result *ActivityResponse) *OrchestratorRequest {
	completed := &TaskCompletedEvent{TaskScheduledId: result.TaskId, Result: result.Result}
	return &OrchestratorRequest{
		InstanceId:                result.InstanceId,
		PreviousTaskToken:         o.PreviousTaskToken,
		SupportsExtensions:        true,
		OrchestrationTraceContext: o.Trace,
		NewEvents: []*HistoryEvent{
			{Timestamp: timestamppb.New(now), Event: &HistoryEvent_OrchestratorStarted{}},
			{Event: &HistoryEvent_TaskCompleted{TaskCompleted: completed}},
		},
	}
}
