package integration

import (
	"context"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// newHarness returns a harness on fixture whose app has the handlers of newApp.
func newHarness(t *testing.T, fixture *testbed.Fixture, timeout time.Duration) *testbed.Harness {
	return testbed.NewHarness(t, fixture, newApp(), timeout)
}

// forEachTransport runs test over every transport and on a cluster, in real time.
func forEachTransport(t *testing.T, test func(*testbed.Harness)) {
	testbed.ForEachTransport(t, func(t *testing.T, fixture *testbed.Fixture) {
		test(newHarness(t, fixture, time.Minute))
	})
}

// simulateOneYear runs test on an embedded engine in simulated time, with a timeout of one year.
func simulateOneYear(t *testing.T, test func(*testbed.Harness)) {
	testbed.Simulate(t, node.Config{}, func(t *testing.T, fixture *testbed.Fixture) {
		test(newHarness(t, fixture, year))
	})
}

// simulateWithConfig is simulateOneDay with config.
func simulateWithConfig(t *testing.T, config node.Config, test func(*testbed.Harness)) {
	testbed.Simulate(t, config, func(t *testing.T, fixture *testbed.Fixture) { test(newHarness(t, fixture, day)) })
}

// ignoreValue returns only the error of a call.
func ignoreValue[T any](_ T, err error) error { return err }

// ignoreError returns only the value of a call.
func ignoreError[T any](value T, _ error) T { return value }

// simulateOneDay is simulateOneYear with a timeout of one day, so that an unexpected stall fails the test quickly.
func simulateOneDay(t *testing.T, test func(*testbed.Harness)) {
	simulateWithConfig(t, node.Config{}, test)
}

// simulateCases runs test once for each of cases, on an engine of its own.
func simulateCases[C any](t *testing.T, cases map[string]C, test func(*testbed.Harness, C)) {
	for name, testCase := range cases {
		t.Run(name, func(t *testing.T) { simulateOneDay(t, func(h *testbed.Harness) { test(h, testCase) }) })
	}
}

// cacheModes holds the worker options for a cached execution and for a full replay in every orchestration task.
var cacheModes = map[string]perdure.WorkerOption{"cached": perdure.MaxKept(100), "replayed": perdure.MaxKept(0)}

// replaceApp replaces the worker with one that has the default handlers and those that register adds.
func replaceApp(h *testbed.Harness, register func(*testbed.Harness)) {
	h.Helper()
	h.App = newApp()
	register(h)
	h.Deploy()
}

// addWorker is replaceApp for a worker that runs beside the current one.
func addWorker(h *testbed.Harness, register func(*testbed.Harness)) {
	h.Helper()
	h.App = newApp()
	register(h)
	testbed.StartWorker(h, h.Fixture.Client(), h.App)
}

// putState replaces an entity's state as the HTTP API's PUT does.
func putState(h *testbed.Harness, entityID, state string) error {
	h.Helper()
	conn := testbed.NewResult(transport.NewStreamConn(h.Ctx, h.Fixture.Link, protocol.DefaultHub)).Must(h)
	defer conn.Close()
	entity := &protocol.EntityMetadata{InstanceId: entityID, SerializedState: protocol.Optional(state)}
	return ignoreValue(conn.Do(h.Ctx, &protocol.Request{Call: &protocol.Request_PutEntity{PutEntity: entity}}))
}

func listFailedSignals(h *testbed.Harness, entityID string) []perdure.FailedSignal {
	h.Helper()
	return testbed.Collect(h, h.Client.FailedSignals(h.Ctx, entityID),
		func(signal perdure.FailedSignal) perdure.FailedSignal { return signal })
}

// forEachCacheSize runs test with no cached execution, with one, and with many. The outcome must not depend on
// that.
func forEachCacheSize(t *testing.T, test func(*testbed.Harness, perdure.WorkerOption)) {
	for name, option := range map[string]perdure.WorkerOption{
		"replayed": perdure.MaxKept(0), "evicted": perdure.MaxKept(1), "cached": perdure.MaxKept(100),
	} {
		t.Run(name, func(t *testing.T) { simulateOneYear(t, func(h *testbed.Harness) { test(h, option) }) })
	}
}

// nodeEngine adapts a node to perdure.Engine.
type nodeEngine struct{ *node.Node }

func (e nodeEngine) Link(context.Context, string) (transport.Pipe, error) {
	return e.Open(protocol.DefaultHub), nil
}
