package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
	"github.com/perdure-dev/perdure/internal/tracing"
)

// batch runs the operations of one entity request. The state is encoded and decoded again after each
// operation, so that a batch ends in the same state as separate operations would.
type batch[S any] struct {
	entity  *Entity[S]
	request *protocol.EntityRequest
	config  *Config
	state   *payload.State[S] // nil until result.EntityState is decoded
	result  *protocol.EntityBatchResult
	// outputBytes is the encoded size of the results and the actions.
	outputBytes int
}

// operationRequest is one operation of a batch.
type operationRequest struct {
	Operation
	info        *protocol.OperationInfo
	parentTrace *protocol.TraceContext
	// isSignal means that no caller awaits the result. isClientCall means that a client does.
	isSignal, isClientCall bool
	untypedInput           bool
}

// runBatch may complete only a prefix of the operations. The rest stay queued in the engine.
func (e *Entity[S]) runBatch(
	ctx context.Context, request *protocol.EntityRequest, config *Config,
) *protocol.EntityBatchResult {
	b := batch[S]{
		entity:  e,
		request: request,
		config:  config,
		result:  &protocol.EntityBatchResult{EntityState: request.EntityState},
	}
	for _, event := range request.OperationRequests {
		// A result above the message limit would be lost, and its operations would run again.
		if b.supportsExtensions() && int64(b.outputBytes) > request.Limits.MessageBytes/8 {
			break
		}
		op := b.parseOperation(event)
		if stall := b.runOperation(ctx, &op); stall != nil || b.result.Retry != nil {
			if len(b.result.Results) == 0 {
				b.result.FailureDetails = stall
			}
			break
		}
	}
	return b.result
}

// supportsExtensions reports whether the server marks client calls, retries signals and can redeliver
// a batch to another worker.
func (b *batch[S]) supportsExtensions() bool { return b.request.Limits != nil }

func (b *batch[S]) parseOperation(event *protocol.HistoryEvent) operationRequest {
	_, key, _ := protocol.SplitEntityID(b.request.InstanceId)
	if call := event.GetEntityOperationCalled(); call != nil {
		caller := &protocol.OrchestrationInstance{
			InstanceId:  call.ParentInstanceId.GetValue(),
			ExecutionId: call.ParentExecutionId,
		}
		return operationRequest{
			Key:          key,
			Name:         call.Operation,
			RequestID:    call.RequestId,
			Input:        call.Input,
			info:         &protocol.OperationInfo{RequestId: call.RequestId, ResponseDestination: caller},
			parentTrace:  call.ParentTraceContext,
			isClientCall: strings.HasPrefix(caller.InstanceId, RelayIDPrefix),
		}
	}
	signal := event.GetEntityOperationSignaled()
	return operationRequest{
		Key:            key,
		Name:           signal.GetOperation(),
		RequestID:      signal.GetRequestId(),
		Input:          signal.GetInput(),
		DiscardsResult: !signal.GetClientCall() && b.supportsExtensions(),
		info:           &protocol.OperationInfo{RequestId: signal.GetRequestId()},
		parentTrace:    signal.GetParentTraceContext(),
		isSignal:       !signal.GetClientCall(),
		isClientCall:   signal.GetClientCall(),
		untypedInput:   signal.GetUntypedInput(),
	}
}

// runOperation adds the result of op, or a retry, to the batch. If it returns a failure instead, op
// stays queued for this or another worker.
func (b *batch[S]) runOperation(ctx context.Context, op *operationRequest) (stall *protocol.TaskFailureDetails) {
	encoder := b.config.Errors
	// An operation that another version of the code has sent must wait for a worker with that version.
	// A waiting client gets the error instead.
	stallsOnMismatch := b.supportsExtensions() && !op.isClientCall
	handler, found := b.entity.FindOperation(op.Name)
	if !found && stallsOnMismatch {
		return encoder.Encode(b.newUnknownOperationError(op.Name))
	}
	if handler.Run != nil {
		if failure, _ := encoder.CallRecovering(b.loadState); failure != nil {
			return failure
		}
	}
	op.Context, op.Span = b.config.Tracer.StartSpan(ctx, tracing.SpanConfig{
		Kind:   trace.SpanKindConsumer,
		Prefix: "operation",
		Name:   op.Name,
		ID:     b.request.InstanceId,
		Parent: op.parentTrace,
	})
	var result OperationResult
	failure, err := encoder.CallRecovering(func() (err error) {
		if !found {
			return b.newUnknownOperationError(op.Name)
		}
		result, err = b.applyOperation(handler.Run, op)
		return err
	})
	op.Span.End(failure)
	if failure == nil {
		b.addResult(op, protocol.NewSuccessResult(result.Output), result.Actions)
		return nil
	}

	b.state = nil // the handler may have modified it
	wasCancelled := ctx.Err() != nil
	if wasCancelled || errors.Is(err, payload.ErrAmbiguousMerge) {
		return failure
	}
	if sdkerrors.IsInputError(err) && stallsOnMismatch && !op.untypedInput {
		return encoder.Encode(fmt.Errorf("operation %q: %w", op.Name, err))
	}
	if op.isSignal {
		if b.result.Retry = b.planRetry(handler.Retry, failure); b.result.Retry != nil {
			return nil
		}
		b.config.Log.Log(ctx, getLogLevel(failure), "an operation failed",
			"id", b.request.InstanceId, "operation", op.Name, "type", failure.ErrorType)
	}
	b.addResult(op, protocol.NewFailureResult(failure), nil)
	return nil
}

func (b *batch[S]) newUnknownOperationError(name string) error {
	return sdkerrors.MarkInvalid(fmt.Errorf("%s has no operation %q", b.entity.Description, name))
}

func (b *batch[S]) addResult(
	op *operationRequest, result *protocol.OperationResult, actions []*protocol.OperationAction,
) {
	b.result.Results = append(b.result.Results, result)
	b.result.OperationInfos = append(b.result.OperationInfos, op.info)
	b.result.Actions = append(b.result.Actions, actions...)
	b.outputBytes += result.SizeVT()
	for _, action := range actions {
		b.outputBytes += action.SizeVT()
	}
}

// planRetry returns nil if the failure of a signal is final.
func (b *batch[S]) planRetry(
	getDelay replay.RetryFunc, failure *protocol.TaskFailureDetails,
) (retry *protocol.SignalRetry) {
	if getDelay == nil || !b.supportsExtensions() {
		return nil
	}
	// The earlier attempts in the request are those of its first operation.
	attemptCount := 1
	var elapsed time.Duration
	if len(b.result.Results) == 0 {
		attemptCount += int(b.request.FailedAttempts)
		elapsed = b.request.SinceFirstFailure.AsDuration()
	}
	_, _ = b.config.Errors.CallRecovering(func() error { // if RetryPolicy.If panics, the failure is final
		if delay, shouldRetry := getDelay(attemptCount, elapsed, failure); shouldRetry {
			retry = &protocol.SignalRetry{FailureDetails: failure, Delay: durationpb.New(delay)}
		}
		return nil
	})
	return retry
}

// getLogLevel returns the level for a failed signal. A declared error is part of the program's logic, so it is no warning.
func getLogLevel(failure *protocol.TaskFailureDetails) slog.Level {
	switch failure.ErrorType {
	case protocol.PlainFailure, protocol.PanicFailure, protocol.InvalidFailure:
		return slog.LevelWarn
	default:
		return slog.LevelDebug
	}
}

func (b *batch[S]) loadState() (err error) {
	if b.state != nil {
		return nil
	}
	stored := b.result.EntityState.GetValue()
	if b.entity.Stateless {
		stored = ""
	}
	if b.state, err = payload.LoadState[S](stored, b.entity.DroppedFields); err != nil {
		return sdkerrors.MarkInvalid(fmt.Errorf("decoding the entity's state: %w", err))
	}
	return nil
}

// applyOperation calls handler and, if it succeeds, stores the new state in b.result. A nil handler deletes the state.
func (b *batch[S]) applyOperation(handler OperationFunc[S], op *operationRequest) (result OperationResult, err error) {
	if handler == nil {
		result.DeletesState = true
	} else if result, err = handler(b.state.Value(), op.Operation); err != nil {
		return OperationResult{}, err
	}
	var stored protocol.Payload
	if result.DeletesState || b.entity.Stateless {
		b.state = nil
	} else {
		encoded, err := b.state.Save()
		if err != nil {
			return OperationResult{}, sdkerrors.MarkInvalid(fmt.Errorf("encoding the entity's state: %w", err))
		}
		stored = protocol.Optional(encoded)
	}
	// The server checks these limits too, but could identify the offending operation only by rerunning each.
	if b.supportsExtensions() {
		limits := b.request.Limits.ToLimits()
		err = cmp.Or(
			protocol.CheckBytes("operation result", len(result.Output.GetValue()), limits.PayloadBytes),
			limits.CheckOperationActions(result.Actions),
			protocol.CheckBytes("entity state", len(stored.GetValue()), limits.PayloadBytes),
		)
		if err != nil {
			return OperationResult{}, sdkerrors.MarkInvalid(err)
		}
	}
	b.result.EntityState = stored
	return result, nil
}
