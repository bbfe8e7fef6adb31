package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// TraceOrchestrationTask makes the run's span the parent of the actions in response.
//
// A span cannot stay open across workers. So the first orchestration task records the parent span of
// all steps, and the engine passes its context to the later tasks. The last task records a second
// span, with the run's outcome and total duration.
func (t Tracer) TraceOrchestrationTask(request *protocol.OrchestratorRequest, response *protocol.OrchestratorResponse) {
	if t.tracer == nil {
		return
	}
	stored := request.OrchestrationTraceContext
	if stored == nil {
		stored = t.recordRunStart(request)
		response.OrchestrationTraceContext = stored
	}
	traceParent, traceState, _ := strings.Cut(stored.GetSpanId().GetValue(), " ")
	if traceParent == "" {
		return
	}
	runContext := &protocol.TraceContext{TraceParent: traceParent, TraceState: protocol.Optional(traceState)}
	for _, action := range response.Actions {
		if completion := action.GetCompleteOrchestration(); completion != nil {
			config := SpanConfig{
				Kind:   trace.SpanKindInternal,
				Prefix: "run",
				Name:   strings.ReplaceAll(completion.OrchestrationStatus.DisplayName(), "_", " "),
				ID:     request.InstanceId,
				Parent: runContext,
			}
			_, span := t.StartSpan(context.Background(), config, trace.WithTimestamp(stored.SpanStartTime.AsTime()))
			span.End(completion.FailureDetails)
		} else if field := getParentField(action); field != nil && *field == nil { // a retry reuses its action
			*field = runContext
		}
	}
}

// recordRunStart records the run's span. It returns nil unless request is the execution's first task.
func (t Tracer) recordRunStart(request *protocol.OrchestratorRequest) *protocol.OrchestrationTraceContext {
	for _, event := range request.NewEvents {
		started := event.GetExecutionStarted()
		if started == nil {
			continue
		}
		startTime := request.NewEvents[0].Timestamp
		config := SpanConfig{
			Kind:   trace.SpanKindConsumer,
			Prefix: "orchestration",
			Name:   started.Name,
			ID:     request.InstanceId,
			Parent: started.ParentTraceContext,
		}
		_, span := t.StartSpan(context.Background(), config, trace.WithTimestamp(startTime.AsTime()))
		// SpanId holds the whole trace context, since a run without a parent span has started a new trace.
		spanContext := span.ToWire()
		span.End(nil)
		return &protocol.OrchestrationTraceContext{
			SpanId:        protocol.Optional(spanContext.GetTraceParent() + " " + spanContext.GetTraceState().GetValue()),
			SpanStartTime: startTime,
		}
	}
	return nil
}

// getParentField returns the address of the action's ParentTraceContext, or nil if it has no such field.
func getParentField(action *protocol.OrchestratorAction) **protocol.TraceContext {
	switch message := action.GetSendEntityMessage(); {
	case action.GetScheduleTask() != nil:
		return &action.GetScheduleTask().ParentTraceContext
	case action.GetCreateSubOrchestration() != nil:
		return &action.GetCreateSubOrchestration().ParentTraceContext
	case message.GetEntityOperationSignaled() != nil:
		return &message.GetEntityOperationSignaled().ParentTraceContext
	case message.GetEntityOperationCalled() != nil:
		return &message.GetEntityOperationCalled().ParentTraceContext
	default:
		return nil
	}
}
