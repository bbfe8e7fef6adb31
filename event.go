package perdure

import (
	"cmp"
	"context"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Event is an external message for a run, with a value of type T, such as an approval. Events are buffered in
// order until the run reads them.
type Event[T any] struct{ decl *declaration }

// NewEvent declares an event. name is matched case-insensitively. The only valid option is
// [IgnoreInputOnReplay].
func NewEvent[T any](name string, options ...Option) Event[T] {
	d := newDeclaration[T, None](eventKind, name, options)
	d.requireThat(d.retry == nil && d.version == "" && d.aliases == nil, "an event has no retry policy, version or alias")
	return Event[T]{decl: d}
}

// Name returns the declared name.
func (e Event[T]) Name() string { return e.decl.name }

// Next returns a future for the next unread event. The future consumes an event only when it is read or wins
// [Context.Any], so a wait that loses to a timer does not drop a later event.
func (e Event[T]) Next(ctx *Context) Future[T] {
	if e.decl.err != nil {
		return Future[T]{err: e.decl.err}
	}
	return Future[T]{ctx: ctx, task: ctx.execution.AwaitEvent(e.decl.name)}
}

// Raise sends the event from an orchestration to another run. If that run is
// missing or finished, the event is dropped.
func (e Event[T]) Raise(ctx *Context, instanceID string, value T) error {
	encoded, err := e.encodeValue(instanceID, value)
	if err = cmp.Or(ctx.execution.CheckGoroutine(), err); err == nil {
		ctx.execution.Raise(instanceID, e.decl.name, encoded, e.decl.buildReplayCall())
	}
	return err
}

// Raise sends an event to a run, and returns once it is durable. The error is [ErrNotFound] for an unknown run,
// and [ErrWrongStatus] for a finished one. A child that is between two attempts receives the event in the next
// attempt.
func Raise[T any](ctx context.Context, c *Client, e Event[T], instanceID string, value T, options ...RaiseOption) error {
	encoded, err := e.encodeValue(instanceID, value)
	if err != nil {
		return err
	}
	call := model.NewRaiseCall(model.Event{
		RunID:      instanceID,
		Name:       e.decl.name,
		Input:      encoded,
		TypedInput: isTyped[T](),
	})
	requestID, err := c.getRequestID(applyCallOptions(options), e.decl)
	if err == nil {
		_, err = c.sendRequest(ctx, requestID, call)
	}
	return err
}

func (e Event[T]) encodeValue(instanceID string, value T) (protocol.Payload, error) {
	encoded, err := encodeInput(e.decl, value)
	return encoded, cmp.Or(err, markInvalid(protocol.CheckInstanceID(instanceID)))
}
