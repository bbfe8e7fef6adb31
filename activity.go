package perdure

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/worker"
)

// Activity is a step with side effects, with the input type I and the result type O. Its result is recorded
// exactly once, but after a crash its handler can run again, so make the handler idempotent.
type Activity[I, O any] struct{ decl *declaration }

// NewActivity declares an activity. Its handler may be written in any language. By default it has one attempt,
// no timeout and no rate limit.
func NewActivity[I, O any](name string, options ...Option) Activity[I, O] {
	return Activity[I, O]{decl: newDeclaration[I, O](activityKind, name, options)}
}

// Name returns the declared name.
func (a Activity[I, O]) Name() string { return a.decl.name }

// Call runs the activity and waits for its result.
func (a Activity[I, O]) Call(ctx *Context, input I) (O, error) { return a.Start(ctx, input).Get() }

// Start schedules the activity without waiting for it, so that several can run concurrently.
func (a Activity[I, O]) Start(ctx *Context, input I) Future[O] {
	d := a.decl
	encoded, err := encodeInput(d, input)
	if err = cmp.Or(ctx.execution.CheckGoroutine(), err); err != nil {
		return Future[O]{err: err}
	}
	if d.limit != nil && !ctx.execution.SupportsExtensions() {
		return Future[O]{err: newUnsupportedError("rate limits")}
	}
	action := &protocol.ScheduleTaskAction{
		Name:    d.name,
		Version: protocol.Optional(d.version),
		Input:   encoded,
		Limit:   d.limit,
	}
	if d.timeout > 0 {
		action.Timeout = durationpb.New(d.timeout)
	}
	return Future[O]{ctx: ctx, task: ctx.execution.CallActivity(action, d.buildReplayCall())}
}

// HandleActivity registers fn as the handler of a. The context of fn is cancelled when the attempt times out,
// when the worker disconnects, when a cluster moves the run to another node, and when a stopping worker's
// [DrainTimeout] expires.
//
// A panic fails the attempt with [ErrPanic]. An input that does not decode as an I does not fail the call: the
// task is redelivered to another worker, and [Instance].Stalled gives the reason.
func HandleActivity[I, O any](app *App, a Activity[I, O], fn func(context.Context, I) (O, error)) {
	run := func(ctx context.Context, input protocol.Payload) (protocol.Payload, error) {
		return callTypedHandler(input, func(in I) (O, error) { return fn(ctx, in) })
	}
	registerHandler(app, app.activities, a.decl, run)
}

// ActivityInfo identifies the call that an activity's handler is running. Together the fields form an
// idempotency key that is the same for every redelivery. Each attempt of a [RetryPolicy] has its own Step.
type ActivityInfo struct {
	InstanceID, ExecutionID string
	Step                    int
}

// CurrentActivity returns the call that an activity's ctx belongs to, or the zero value for any other context.
func CurrentActivity(ctx context.Context) ActivityInfo {
	request := worker.GetActivityRequest(ctx)
	run := request.GetOrchestrationInstance()
	return ActivityInfo{
		InstanceID:  run.GetInstanceId(),
		ExecutionID: run.GetExecutionId().GetValue(),
		Step:        int(request.GetTaskId()),
	}
}
