package perdure

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/tracing"
)

// Run is a handle to a run with the result type O. It comes from [Start] or [Orchestration.Run].
type Run[O any] struct {
	client *Client
	id     string
	decl   *declaration
	// started means that the run is known to have been started as the orchestration decl.
	started bool
}

// Start starts a run, and returns once the start is durable. With an [ID] that is in use it returns [ErrExists],
// together with a handle to the run that has the id.
func Start[I, O any](
	ctx context.Context, c *Client, o Orchestration[I, O], input I, options ...StartOption,
) (Run[O], error) {
	s := applyCallOptions(options)
	requestID, optionErr := c.getRequestID(s, o.decl)
	encoded, err := encodeInput(o.decl, input)
	run := Run[O]{client: c, id: cmp.Or(s.id, requestID), decl: o.decl}
	if err = cmp.Or(err, optionErr); err != nil {
		return run, err
	}
	ctx, span := c.tracer.StartSpan(ctx, tracing.SpanConfig{
		Kind:   trace.SpanKindProducer,
		Prefix: "start",
		Name:   o.decl.name,
		ID:     run.id,
	})
	_, err = c.sendRequest(ctx, requestID, model.NewStartCall(model.Start{
		ID:            run.id,
		Name:          o.decl.name,
		Version:       o.decl.version,
		Input:         encoded,
		TypedInput:    isTyped[I](),
		Trace:         span.ToWire(),
		Tags:          s.tags,
		ScheduledTime: protocol.OptionalTime(s.getScheduledTime(time.Now)),
		Reuse:         s.reuse,
	}))
	endSpan(span, err)
	run.started = err == nil
	return run, err
}

// Run returns a handle to a run that was started elsewhere.
func (o Orchestration[I, O]) Run(c *Client, id string) Run[O] {
	return Run[O]{client: c, id: id, decl: o.decl}
}

// ID returns the id of the run.
func (r Run[O]) ID() string { return r.id }

// Wait returns the run's result once it has finished, following any continue-as-new. The error is the [*Failure]
// of a failed run, [ErrTerminated] for a terminated run, and [ErrInvalid] for a run of another orchestration. If
// ctx ends first, the run is not affected.
func (r Run[O]) Wait(ctx context.Context) (O, error) {
	var zero O
	if !r.started { // reject a run of another orchestration before waiting for it
		if _, err := r.fetchState(ctx, model.NewGetRunCall(r.id, false)); err != nil {
			return zero, err
		}
	}
	request := &protocol.GetInstanceRequest{InstanceId: r.id, GetInputsAndOutputs: true, OmitInput: true}
	switch state, err := r.fetchState(ctx, &protocol.Request_AwaitEnd{AwaitEnd: request}); {
	case err != nil:
		return zero, err
	case state.FailureDetails != nil:
		return zero, decodeFailure(state.FailureDetails)
	case state.OrchestrationStatus == protocol.OrchestrationStatus_COMPLETED:
		return decodePayload[O]("result", state.Output)
	default:
		return zero, Mark(fmt.Errorf("the run %q was terminated%s", r.id, formatReason(state.Output)), ErrTerminated)
	}
}

func (r Run[O]) fetchState(ctx context.Context, call protocol.Call) (*protocol.OrchestrationState, error) {
	if r.decl.err != nil {
		return nil, r.decl.err
	}
	reply, err := r.client.sendIdempotent(ctx, call)
	switch state := reply.GetInstance().GetOrchestrationState(); {
	case err != nil:
		return nil, err
	case state == nil:
		return nil, newRunNotFoundError(r.id)
	case !r.decl.hasName(state.Name):
		return nil, markInvalid(fmt.Errorf("the run %q is of orchestration %q, not of %q", r.id, state.Name, r.decl.name))
	default:
		return state, nil
	}
}

func formatReason(output protocol.Payload) string {
	if output.GetValue() == "" {
		return ""
	}
	return ": " + output.Value
}

func newRunNotFoundError(id string) error {
	return Mark(fmt.Errorf("no instance has the id %q", id), ErrNotFound)
}
