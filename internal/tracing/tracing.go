// Package tracing records the SDK's OpenTelemetry spans, and propagates their context through the protocol.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Tracer starts spans. The zero value records nothing and does not allocate.
type Tracer struct{ tracer trace.Tracer }

// NewTracer returns a Tracer that records to provider.
func NewTracer(provider trace.TracerProvider) Tracer {
	return Tracer{tracer: provider.Tracer("github.com/perdure-dev/perdure")}
}

// SpanConfig describes a span. Its name is Prefix and Name, separated by a space.
type SpanConfig struct {
	Kind         trace.SpanKind
	Prefix, Name string
	// ID is the id of the run or entity.
	ID string
	// Parent, if not nil, replaces the span in the context as the parent.
	Parent *protocol.TraceContext
}

// StartSpan starts a span, and returns it with a context that holds it.
func (t Tracer) StartSpan(
	ctx context.Context, config SpanConfig, options ...trace.SpanStartOption,
) (context.Context, Span) {
	if t.tracer == nil {
		return ctx, Span{span: noop.Span{}}
	}
	if parent := config.Parent; parent != nil {
		carrier := propagation.MapCarrier{"traceparent": parent.TraceParent, "tracestate": parent.TraceState.GetValue()}
		ctx = propagation.TraceContext{}.Extract(ctx, carrier)
	}
	id := attribute.String("perdure.id", config.ID)
	options = append(options, trace.WithSpanKind(config.Kind), trace.WithAttributes(id))
	ctx, span := t.tracer.Start(ctx, config.Prefix+" "+config.Name, options...)
	return ctx, Span{span: span}
}

// Span is a span from [Tracer.StartSpan].
type Span struct{ span trace.Span }

// IsRecording reports whether the span's status is recorded.
func (s Span) IsRecording() bool { return s.span.IsRecording() }

// ToWire returns the span's trace context, or nil if the span is not part of a trace.
func (s Span) ToWire() *protocol.TraceContext {
	if !s.span.SpanContext().IsValid() {
		return nil
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), s.span), carrier)
	return &protocol.TraceContext{
		TraceParent: carrier["traceparent"],
		TraceState:  protocol.Optional(carrier["tracestate"]),
	}
}

// End ends the span, with an error status if failure is not nil. It records only the error type, never the message.
func (s Span) End(failure *protocol.TaskFailureDetails) {
	if failure != nil {
		s.span.SetStatus(codes.Error, failure.ErrorType)
	}
	s.span.End()
}
