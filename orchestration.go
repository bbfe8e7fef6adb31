package perdure

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Orchestration is a durable function from I to O: it survives crashes and
// deploys, because its steps are recorded and its code is replayed against them.
type Orchestration[I, O any] struct{ decl *declaration }

// NewOrchestration declares an orchestration. Its handler may be written in any language.
func NewOrchestration[I, O any](name string, options ...Option) Orchestration[I, O] {
	return Orchestration[I, O]{decl: newDeclaration[I, O](orchestrationKind, name, options)}
}

// Name returns the declared name.
func (o Orchestration[I, O]) Name() string { return o.decl.name }

// Call runs the orchestration as a child, and waits for its result.
func (o Orchestration[I, O]) Call(ctx *Context, input I, options ...ChildOption) (O, error) {
	return o.Start(ctx, input, options...).Get()
}

// Start runs the orchestration as a child without waiting. A child outlives a
// parent that does not wait for it.
func (o Orchestration[I, O]) Start(ctx *Context, input I, options ...ChildOption) Future[O] {
	s := applyCallOptions(options)
	encoded, err := encodeInput(o.decl, input)
	if err = cmp.Or(ctx.execution.CheckGoroutine(), err, s.err); err != nil {
		return Future[O]{err: err}
	}
	action := &protocol.CreateSubOrchestrationAction{
		InstanceId:   s.id,
		Name:         o.decl.name,
		Version:      protocol.Optional(o.decl.version),
		Input:        encoded,
		Tags:         s.tags,
		KeepFinished: s.reuse == model.ReplaceNone,
	}
	return Future[O]{ctx: ctx, task: ctx.execution.StartChild(action, o.decl.buildReplayCall())}
}

// Launch starts the orchestration from an entity's operation, and returns the run's id. The start takes effect
// only if the operation succeeds. Its outcome is not reported: with an [ID] that is in use, the start is
// dropped.
func (o Orchestration[I, O]) Launch(ctx *EntityContext, input I, options ...LaunchOption) (id string, err error) {
	s := applyCallOptions(options)
	encoded, err := encodeInput(o.decl, input)
	if err = cmp.Or(err, s.err); err != nil {
		return "", err
	}
	if s.id == "" {
		s.id = newID()
	}
	action := &protocol.StartNewOrchestrationAction{
		InstanceId:         s.id,
		Name:               o.decl.name,
		Version:            protocol.Optional(o.decl.version),
		Input:              encoded,
		ScheduledTime:      protocol.OptionalTime(s.getScheduledTime(time.Now)),
		ParentTraceContext: ctx.operation.Span.ToWire(),
		KeepFinished:       s.reuse == model.ReplaceNone,
	}
	ctx.addAction(&protocol.OperationAction{
		Action: &protocol.OperationAction_StartNewOrchestration{StartNewOrchestration: action},
	})
	return s.id, nil
}

// ContinueAsNew returns the values that an orchestration must return to start a new execution, with a new input
// and an empty history:
//
//	return Monitor.ContinueAsNew(ctx, next)
//
// The run keeps its id and its unread events, and takes this declaration's version. Its locks are released, and
// the results of its pending calls are discarded.
func (o Orchestration[I, O]) ContinueAsNew(ctx *Context, input I) (none O, next error) {
	encoded, err := encodeInput(o.decl, input)
	if err != nil {
		return none, err
	}
	if !o.decl.hasName(ctx.name) {
		return none, markInvalid(fmt.Errorf("a run of %q cannot continue as %s", ctx.name, o.decl))
	}
	return none, &continueAsNewError{input: encoded, version: o.decl.version}
}

type continueAsNewError struct {
	input   protocol.Payload
	version string
}

func (*continueAsNewError) Error() string {
	return "the orchestration must return this error, to continue as new"
}

// HandleOrchestration registers fn as the handler of o.
//
// fn must be deterministic: it must take the same steps on every replay. So it reads the time and generates ids
// through its [Context], leaves I/O to activities, starts no goroutines, and does not make calls in map
// iteration order.
//
// An error fails the run. A panic, a step on another goroutine, a replay mismatch, or a result that does not
// decode as its declared type only stalls the run: [Instance].Stalled gives the reason, and the run resumes once
// a worker has compatible code.
func HandleOrchestration[I, O any](app *App, o Orchestration[I, O], fn func(*Context, I) (O, error)) {
	registerHandler(app, app.orchestrations, o.decl, func(ctx *Context, input protocol.Payload) (protocol.Payload, error) {
		return callTypedHandler(input, func(in I) (O, error) { return fn(ctx, in) })
	})
}

// newCompletionAction converts the return values of an orchestration to its last action.
func newCompletionAction(output protocol.Payload, err error) *protocol.CompleteOrchestrationAction {
	if err == nil {
		return &protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED,
			Result:              output,
		}
	}
	if next, ok := errors.AsType[*continueAsNewError](err); ok {
		return &protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_CONTINUED_AS_NEW,
			Result:              next.input,
			NewVersion:          wrapperspb.String(next.version),
		}
	}
	return &protocol.CompleteOrchestrationAction{
		OrchestrationStatus: protocol.OrchestrationStatus_FAILED,
		FailureDetails:      encodeFailure(err),
	}
}
