package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
	"github.com/perdure-dev/perdure/internal/tracing"
)

// ActivityFunc is an activity's handler. It returns an sdkerrors.InputError if input does not decode.
type ActivityFunc = func(ctx context.Context, input protocol.Payload) (protocol.Payload, error)

// Activity is a handler with its settings.
type Activity struct {
	Run ActivityFunc
	// Timeout bounds one attempt. Zero means no bound.
	Timeout time.Duration
}

type activityRequestKey struct{}

// GetActivityRequest returns the request that an activity's ctx belongs to, or nil for any other context.
func GetActivityRequest(ctx context.Context) *protocol.ActivityRequest {
	request, _ := ctx.Value(activityRequestKey{}).(*protocol.ActivityRequest)
	return request
}

func (w *Worker) runActivityTask(
	ctx context.Context, item *protocol.WorkItem, request *protocol.ActivityRequest,
) protocol.Call {
	activity, found := w.config.FindActivity(request)
	if !found {
		return newAbandonCall(item, "")
	}
	response := &protocol.ActivityResponse{
		InstanceId:      request.OrchestrationInstance.GetInstanceId(),
		TaskId:          request.TaskId,
		CompletionToken: item.CompletionToken,
	}
	attemptCtx, span := w.config.Tracer.StartSpan(context.WithValue(ctx, activityRequestKey{}, request), tracing.SpanConfig{
		Kind:   trace.SpanKindConsumer,
		Prefix: "activity",
		Name:   request.Name,
		ID:     response.InstanceId,
		Parent: request.ParentTraceContext,
	})
	failure, err := w.config.Errors.CallRecovering(func() (err error) {
		if activity.Timeout > 0 {
			response.Result, err = w.runWithTimeout(attemptCtx, activity, request.Input)
		} else {
			response.Result, err = activity.Run(attemptCtx, request.Input)
		}
		return err
	})
	response.FailureDetails = failure
	span.End(failure)

	if throttled, isThrottled := errors.AsType[sdkerrors.ThrottledError](err); isThrottled {
		return &protocol.Request_AbandonActivity{AbandonActivity: &protocol.AbandonRequest{
			CompletionToken: item.CompletionToken,
			RetryAfter:      durationpb.New(throttled.Delay),
		}}
	}
	// The caller's input type differs from this worker's. Reporting that as a failure would change the run's outcome.
	if sdkerrors.IsInputError(err) {
		w.config.Log.Error("an activity has stalled until a worker can decode its input",
			"id", response.InstanceId, "activity", request.Name)
		return newAbandonCall(
			item, fmt.Sprintf("step %d, a call of the activity %q: %v", request.TaskId, request.Name, err),
		)
	}
	if err != nil && ctx.Err() != nil { // the worker cancelled the attempt, so it does not count as failed
		return newAbandonCall(item, "")
	}
	return &protocol.Request_CompleteActivity{CompleteActivity: response}
}

// runWithTimeout returns a timeout failure after activity.Timeout, even if the handler ignores its context.
func (w *Worker) runWithTimeout(
	ctx context.Context, activity Activity, input protocol.Payload,
) (protocol.Payload, error) {
	ctx, cancel := context.WithTimeout(ctx, activity.Timeout)
	defer cancel()
	type attemptResult struct {
		output protocol.Payload
		err    error
	}
	results := make(chan attemptResult, 1)
	go func() {
		var result attemptResult
		_, result.err = w.config.Errors.CallRecovering(func() (err error) {
			result.output, err = activity.Run(ctx, input)
			return err
		})
		results <- result
	}()
	timer := time.NewTimer(activity.Timeout)
	defer timer.Stop()
	select {
	case result := <-results:
		if result.err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return result.output, result.err
		}
	case <-timer.C:
	}
	failure := protocol.NewTimeoutFailure(activity.Timeout)
	return nil, sdkerrors.Details{
		Type:      failure.ErrorType,
		Message:   failure.ErrorMessage,
		Permanent: failure.IsNonRetriable,
	}
}
