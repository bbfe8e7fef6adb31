package model

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Operation is one invocation of an entity's operation.
type Operation struct {
	EntityID string
	Name     string
	Input    protocol.Payload
	// TypedInput means that Input was encoded from the declared Go type.
	TypedInput bool
	// RequestID deduplicates the operation, also over the Durable Task protocol. If it is empty, the
	// id of the enclosing protocol.Request applies.
	RequestID string
	// ScheduledTime delays a signal. It is nil for an immediate one.
	ScheduledTime *timestamppb.Timestamp
	Trace         *protocol.TraceContext
}

// BuildRequest returns the message that a signal and a call share.
func (o Operation) BuildRequest() *protocol.SignalEntityRequest {
	return &protocol.SignalEntityRequest{
		InstanceId:         o.EntityID,
		Name:               o.Name,
		Input:              o.Input,
		TypedInput:         o.TypedInput,
		RequestId:          o.RequestID,
		ScheduledTime:      o.ScheduledTime,
		ParentTraceContext: o.Trace,
	}
}

// NewSignalCall builds the call that queues an operation, and returns when it is durable.
func NewSignalCall(operation Operation) protocol.Call {
	return &protocol.Request_Signal{Signal: operation.BuildRequest()}
}

// NewCallEntityCall builds the call that queues an operation, and returns its outcome.
func NewCallEntityCall(operation Operation) protocol.Call {
	return &protocol.Request_CallEntity{CallEntity: operation.BuildRequest()}
}

// NewPutEntityCall builds the call that replaces an entity's state without running its code. It rejects
// a nil or empty state. Send it with a request id: the entity's queue may run after the put, and a
// repeat would overwrite the new state.
func NewPutEntityCall(entityID string, state protocol.Payload) (protocol.Call, error) {
	if state.GetValue() == "" {
		return nil, protocol.NewError(protocol.CodeInvalidArgument,
			"the state is missing or empty; to remove the state, delete the entity")
	}
	entity := &protocol.EntityMetadata{InstanceId: entityID, SerializedState: state}
	return &protocol.Request_PutEntity{PutEntity: entity}, nil
}

// NewSkipOperationCall builds the call that fails the operation that blocks an entity's queue.
func NewSkipOperationCall(entityID string) protocol.Call {
	return &protocol.Request_SkipOperation{SkipOperation: &protocol.GetEntityRequest{InstanceId: entityID}}
}

// NewRetrySignalCall builds the call that moves a failed signal to the end of its entity's queue.
func NewRetrySignalCall(entityID, signalID string) protocol.Call {
	request := &protocol.FailedSignalRequest{InstanceId: entityID, Id: signalID}
	return &protocol.Request_RetrySignal{RetrySignal: request}
}

// NewDiscardSignalCall builds the call that deletes a failed signal.
func NewDiscardSignalCall(entityID, signalID string) protocol.Call {
	request := &protocol.FailedSignalRequest{InstanceId: entityID, Id: signalID}
	return &protocol.Request_DiscardSignal{DiscardSignal: request}
}
