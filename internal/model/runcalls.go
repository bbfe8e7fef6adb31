package model

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ReusePolicy selects the existing runs that a start with the same id replaces.
type ReusePolicy string

// The reuse policies. The values are those of the HTTP API's replace parameter.
const (
	// ReplaceNone rejects a start whose id is in use.
	ReplaceNone ReusePolicy = ""
	// ReplaceFinished deletes a finished run with the id, and its history.
	ReplaceFinished ReusePolicy = "finished"
	// ReplaceLive is ReplaceFinished, and also terminates a live run with the id.
	ReplaceLive ReusePolicy = "live"
)

// GetReplaceableStatuses returns the statuses in which a run is replaced. An unknown policy replaces none.
func (p ReusePolicy) GetReplaceableStatuses() []Status {
	switch p {
	case ReplaceFinished:
		return slices.Clone(TerminalStatuses)
	case ReplaceLive:
		return slices.Clone(AllStatuses)
	default:
		return nil
	}
}

// Start describes a new run. Only Name is required.
type Start struct {
	// ID is the id of the run. If it is empty, the engine generates one.
	ID      string
	Name    string
	Version string
	Input   protocol.Payload
	// TypedInput means that Input was encoded from the declared Go type.
	TypedInput bool
	Tags       map[string]string
	// ScheduledTime is nil for an immediate start.
	ScheduledTime *timestamppb.Timestamp
	Reuse         ReusePolicy
	Trace         *protocol.TraceContext
}

// NewStartCall builds the call that starts a run. It always sets a reuse policy, because without
// one the Durable Task protocol replaces a finished run.
func NewStartCall(start Start) protocol.Call {
	return &protocol.Request_Start{Start: &protocol.CreateInstanceRequest{
		InstanceId:              start.ID,
		Name:                    start.Name,
		Version:                 protocol.Optional(start.Version),
		Input:                   start.Input,
		TypedInput:              start.TypedInput,
		Tags:                    start.Tags,
		ScheduledStartTimestamp: start.ScheduledTime,
		ParentTraceContext:      start.Trace,
		OrchestrationIdReusePolicy: &protocol.OrchestrationIdReusePolicy{
			ReplaceableStatus: start.Reuse.GetReplaceableStatuses(),
		},
	}}
}

// Event is an external event for a run.
type Event struct {
	RunID string
	Name  string
	Input protocol.Payload
	// TypedInput means that Input was encoded from the declared Go type.
	TypedInput bool
}

// NewRaiseCall builds the call that sends an event. The engine rejects it for a finished run.
func NewRaiseCall(event Event) protocol.Call {
	return &protocol.Request_Raise{Raise: &protocol.RaiseEventRequest{
		InstanceId: event.RunID,
		Name:       event.Name,
		Input:      event.Input,
		TypedInput: event.TypedInput,
	}}
}

// EncodeReason returns reason as a JSON string, because the reason of a termination becomes the run's
// output. It returns nil for an empty reason.
//
// Like every builder that takes a reason, it replaces invalid UTF-8 with U+FFFD. A caller that
// rejects such input must check it first.
func EncodeReason(reason string) protocol.Payload {
	if reason == "" {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, toValidUTF8(reason)) // fails only for invalid UTF-8
	return protocol.Optional(string(quoted))
}

func toValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// NewTerminateCall builds the call that terminates a run and, if recursive is set, its descendants.
func NewTerminateCall(runID, reason string, recursive bool) protocol.Call {
	return &protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{
		InstanceId: runID,
		Output:     EncodeReason(reason),
		Recursive:  recursive,
	}}
}

// NewTerminateBatchCall builds the call that terminates up to [protocol.MaxBatchIDs] runs. The reply
// lists those that are unknown, finished or hold a lock. The call has its own copy of runIDs.
func NewTerminateBatchCall(runIDs []string, reason string) protocol.Call {
	return &protocol.Request_ForceTerminate{ForceTerminate: &protocol.SkipGracefulOrchestrationTerminationsRequest{
		InstanceBatch: &protocol.InstanceBatch{InstanceIds: slices.Clone(runIDs)},
		Reason:        EncodeReason(reason),
	}}
}

// NewSuspendCall builds the call that suspends a live run. The reason may be empty.
func NewSuspendCall(runID, reason string) protocol.Call {
	return &protocol.Request_Suspend{Suspend: newRunControlRequest(runID, reason)}
}

// NewResumeCall builds the call that resumes a suspended run. The reason may be empty.
func NewResumeCall(runID, reason string) protocol.Call {
	return &protocol.Request_Resume{Resume: newRunControlRequest(runID, reason)}
}

// NewRewindCall builds the call that rewinds a failed run. The reason may be empty.
func NewRewindCall(runID, reason string) protocol.Call {
	return &protocol.Request_Rewind{Rewind: newRunControlRequest(runID, reason)}
}

func newRunControlRequest(runID, reason string) *protocol.RunControlRequest {
	return &protocol.RunControlRequest{InstanceId: runID, Reason: protocol.Optional(toValidUTF8(reason))}
}

// NewRestartCall builds the call that starts a run again with its first input. With useNewID the
// original run is kept. Otherwise it must be finished, and is replaced together with its history.
func NewRestartCall(runID string, useNewID bool) protocol.Call {
	return &protocol.Request_Restart{Restart: &protocol.RestartInstanceRequest{
		InstanceId:               runID,
		RestartWithNewInstanceId: useNewID,
	}}
}

// NewRetryParkedCall builds the call that dispatches the parked tasks of a run or an entity again.
func NewRetryParkedCall(id string) protocol.Call {
	return &protocol.Request_RetryParked{RetryParked: &protocol.GetInstanceRequest{InstanceId: id}}
}
