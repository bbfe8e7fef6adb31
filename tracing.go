package perdure

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/perdure-dev/perdure/internal/tracing"
)

// Tracing records OpenTelemetry spans for the client's starts, signals and calls, and for the runs,
// activities and operations of its workers, joined into one trace. A replay records no spans. Spans hold ids
// and error types, never payloads. By default nothing is recorded.
func Tracing(provider trace.TracerProvider) ClientOption {
	return func(c *clientConfig) { c.tracer = tracing.NewTracer(provider) }
}

// endSpan ends span with the error type of err, which may be nil.
func endSpan(span tracing.Span, err error) {
	if err != nil && span.IsRecording() {
		span.End(encodeFailure(err))
	} else {
		span.End(nil)
	}
}
