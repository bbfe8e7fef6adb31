package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// getSpanPaths returns the path from the root to each of spans. It marks an error with "!".
func getSpanPaths(spans []sdktrace.ReadOnlySpan) (paths []string) {
	byID := map[trace.SpanID]sdktrace.ReadOnlySpan{}
	for _, s := range spans {
		byID[s.SpanContext().SpanID()] = s
	}
	for _, s := range spans {
		path := s.Name()
		if s.Status().Code == codes.Error {
			path += " !" + s.Status().Description
		}
		for ancestor := byID[s.Parent().SpanID()]; ancestor != nil; ancestor = byID[ancestor.Parent().SpanID()] {
			path = ancestor.Name() + " > " + path
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

func TestTraceLinksStartRunAndStepsOnceDespiteReplay(t *testing.T) {
	var (
		order  = perdure.NewOrchestration[string, int]("order")
		ship   = perdure.NewOrchestration[perdure.None, perdure.None]("ship")
		charge = perdure.NewActivity[int, int]("charge",
			perdure.Retry(perdure.RetryPolicy{Attempts: 2, First: time.Millisecond}))
		stock = perdure.NewEntity[int]("Stock")
		take  = perdure.NewOp[int, int](stock, "take")
		audit = perdure.NewOp[perdure.None, perdure.None](stock, "audit")
	)
	testbed.ForEachTransport(t, func(t *testing.T, fixture *testbed.Fixture) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		app := perdure.NewApp()
		perdure.HandleActivity(app, charge, func(ctx context.Context, _ int) (int, error) {
			_, own := provider.Tracer("test").Start(ctx, "http")
			own.End()
			return 0, errors.New("secret payload")
		})
		perdure.HandleOp(app, take, func(_ *int, ctx *perdure.EntityContext, n int) (int, error) {
			return n, audit.Signal(ctx, stock.Key("log"), perdure.None{})
		})
		perdure.HandleOp(app, audit, func(*int) {})
		perdure.HandleOrchestration(app, ship, func(*perdure.Context, perdure.None) (perdure.None, error) {
			return perdure.None{}, nil
		})
		perdure.HandleOrchestration(app, order, func(ctx *perdure.Context, item string) (int, error) {
			_, takeErr := take.Call(ctx, stock.Key(item), 1)
			_, shipErr := ship.Call(ctx, perdure.None{})
			_, chargeErr := charge.Call(ctx, 5)
			return 0, errors.Join(takeErr, shipErr, chargeErr)
		})
		client := fixture.Client(perdure.Tracing(provider))
		testbed.StartWorker(t, client, app, perdure.MaxKept(0))

		run, err := perdure.Start(t.Context(), client, order, "book")
		testbed.Must(t, err)
		if _, err := run.Wait(t.Context()); err == nil {
			t.Fatal("the run did not fail")
		}
		testbed.Must(t, perdure.Signal(t.Context(), client, audit, stock.Key("log"), perdure.None{}))

		const inRun = "start order > orchestration order"
		expected := []string{
			"signal audit",
			"signal audit > operation audit",
			"start order",
			inRun,
			inRun + " > activity charge !Error",
			inRun + " > activity charge !Error",
			inRun + " > activity charge > http",
			inRun + " > activity charge > http",
			inRun + " > operation take",
			inRun + " > operation take > operation audit",
			inRun + " > orchestration ship",
			inRun + " > orchestration ship > run completed",
			inRun + " > run failed !Error",
		}
		testbed.WaitUntil(t, "the signals have run", func() bool { return len(recorder.Ended()) >= len(expected) })
		if actual := getSpanPaths(recorder.Ended()); !slices.Equal(actual, expected) {
			t.Errorf("the spans are:\n%s", strings.Join(actual, "\n"))
		}
	})
}
