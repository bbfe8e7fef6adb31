package perdure

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/tracing"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Signal sends an operation without waiting for its result, and returns once it is durably queued. Signals that
// are sent sequentially run in that order, each exactly once. A signal stays queued until a worker has a handler
// for it, and one that fails at its last attempt is stored as a [FailedSignal].
func Signal[S, I, O any](
	ctx context.Context, c *Client, op Op[S, I, O], key Key[S], input I, options ...SignalOption,
) error {
	operation, err := op.buildClientOperation(c, key, input, applyCallOptions(options))
	if err != nil {
		return err
	}
	ctx, span := c.tracer.StartSpan(ctx, tracing.SpanConfig{
		Kind:   trace.SpanKindProducer,
		Prefix: "signal",
		Name:   op.decl.name,
		ID:     key.id,
	})
	operation.Trace = span.ToWire()
	_, err = c.sendIdempotent(ctx, model.NewSignalCall(operation))
	endSpan(span, err)
	return err
}

// Call runs an operation and returns its result, or its [*Failure]. If ctx ends
// first, the operation still runs.
func Call[S, I, O any](
	ctx context.Context, c *Client, op Op[S, I, O], key Key[S], input I, options ...CallOption,
) (O, error) {
	var zero O
	operation, err := op.buildClientOperation(c, key, input, applyCallOptions(options))
	if err != nil {
		return zero, err
	}
	ctx, span := c.tracer.StartSpan(ctx, tracing.SpanConfig{
		Kind:   trace.SpanKindClient,
		Prefix: "call",
		Name:   op.decl.name,
		ID:     key.id,
	})
	operation.Trace = span.ToWire()
	output, err := c.callEntity(ctx, operation)
	endSpan(span, err)
	if err != nil {
		return zero, err
	}
	return decodePayload[O]("result", output)
}

func (c *Client) callEntity(ctx context.Context, operation model.Operation) (protocol.Payload, error) {
	reply, err := c.sendIdempotent(ctx, model.NewCallEntityCall(operation))
	if errors.Is(err, transport.ErrStreamOnly) {
		return c.relay.callEntity(ctx, c, operation)
	}
	if failure := reply.GetOutcome().GetFailure(); failure != nil {
		return nil, decodeFailure(failure.FailureDetails)
	}
	return reply.GetOutcome().GetSuccess().GetResult(), err
}

func (op Op[S, I, O]) buildClientOperation(c *Client, key Key[S], input I, s callSettings) (model.Operation, error) {
	message, err := op.buildMessage(key, input)
	requestID, optionErr := c.getRequestID(s, op.decl)
	return model.Operation{
		EntityID:      message.Target,
		Name:          message.Name,
		Input:         message.Input,
		RequestID:     requestID,
		ScheduledTime: protocol.OptionalTime(s.getScheduledTime(time.Now)),
		TypedInput:    isTyped[I](),
	}, cmp.Or(err, optionErr)
}

// Read returns an entity's committed state, or the zero S and false if it has none. It does not wait for queued
// operations or for a lock. To read after the queued operations, [Call] an operation.
func Read[S any](ctx context.Context, c *Client, key Key[S]) (state S, found bool, err error) {
	info, found, err := Inspect(ctx, c, key)
	return info.State, found, err
}

// EntityInfo is an entity's state, with its queue length and lock holder.
type EntityInfo[S any] struct {
	Key      Key[S]
	State    S
	Modified time.Time
	// Backlog counts the operations and lock requests that have not finished.
	Backlog int
	// LockedBy is the id of the run that holds the lock, or empty.
	LockedBy string
}

// Inspect is like [Read], and also returns the entity's queue length and lock holder.
func Inspect[S any](ctx context.Context, c *Client, key Key[S]) (info EntityInfo[S], found bool, err error) {
	if err := key.validateKey(); err != nil {
		return info, false, err
	}
	reply, err := c.sendIdempotent(ctx, model.NewGetEntityCall(key.id))
	if err != nil || !reply.GetEntity().GetExists() {
		return info, false, err
	}
	info, err = newEntityInfo(key, reply.GetEntity().GetEntity())
	return info, err == nil, err
}

func newEntityInfo[S any](key Key[S], e *protocol.EntityMetadata) (EntityInfo[S], error) {
	state, err := decodePayload[S]("state of "+key.id, e.GetSerializedState())
	return EntityInfo[S]{
		Key:      key,
		State:    state,
		Modified: protocol.ToTime(e.GetLastModifiedTime()),
		Backlog:  int(e.GetBacklogQueueSize()),
		LockedBy: e.GetLockedBy().GetValue(),
	}, err
}
