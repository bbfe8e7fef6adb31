package testbed

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
)

// Harness drives a [Fixture] through the Go SDK, with one client, one app and at most one worker of its own.
// It implements testing.TB. Its methods stop the test on an error, unless they return a [Result].
type Harness struct {
	*testing.T
	// Ctx bounds every client call.
	Ctx     context.Context
	Fixture *Fixture
	Client  *perdure.Client
	// App receives the registered handlers. They take effect at the next [Harness.Deploy].
	App *perdure.App
	// Worker is the worker of the last [Harness.Deploy], or nil.
	Worker *perdure.Worker
	// Logs collects the log output of Client and Worker.
	Logs Buffer
}

// NewHarness connects a client to fixture. Its calls fail once timeout has elapsed. It starts no worker.
func NewHarness(t *testing.T, fixture *Fixture, app *perdure.App, timeout time.Duration) *Harness {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	h := &Harness{T: t, Ctx: ctx, Fixture: fixture, App: app}
	h.Client = fixture.Client(perdure.Logger(slog.New(slog.NewTextHandler(&h.Logs, nil))))
	return h
}

// Must stops the test if err is not nil.
func (h *Harness) Must(err error) {
	h.Helper()
	Must(h, err)
}

// Deploy stops Worker, if there is one, and starts another that runs App.
func (h *Harness) Deploy(options ...perdure.WorkerOption) {
	h.Helper()
	if h.Worker != nil {
		h.Worker.Stop()
	}
	h.Worker = StartWorker(h, h.Client, h.App, options...)
}

// RegisterOrchestration declares the orchestration name, and adds handler for it to App.
func (h *Harness) RegisterOrchestration[I, O any](
	name string, handler func(*perdure.Context, I) (O, error), options ...perdure.Option,
) perdure.Orchestration[I, O] {
	orchestration := perdure.NewOrchestration[I, O](name, options...)
	perdure.HandleOrchestration(h.App, orchestration, handler)
	return orchestration
}

// RegisterActivity declares the activity name, and adds handler for it to App.
func (h *Harness) RegisterActivity[I, O any](
	name string, handler func(context.Context, I) (O, error), options ...perdure.Option,
) perdure.Activity[I, O] {
	activity := perdure.NewActivity[I, O](name, options...)
	perdure.HandleActivity(h.App, activity, handler)
	return activity
}

// StartRun starts a run of orchestration.
func (h *Harness) StartRun[I, O any](
	orchestration perdure.Orchestration[I, O], input I, options ...perdure.StartOption,
) perdure.Run[O] {
	h.Helper()
	return NewResult(perdure.Start(h.Ctx, h.Client, orchestration, input, options...)).Must(h)
}

// StartMain registers body as the orchestration "main", deploys App with options, and starts a run.
func (h *Harness) StartMain[O any](
	body func(*perdure.Context) (O, error), options ...perdure.WorkerOption,
) perdure.Run[O] {
	h.Helper()
	main := h.RegisterOrchestration("main", func(ctx *perdure.Context, _ perdure.None) (O, error) { return body(ctx) })
	h.Deploy(options...)
	return h.StartRun(main, perdure.None{})
}

// RunMain is [Harness.StartMain] followed by [Harness.WaitForResult].
func (h *Harness) RunMain[O any](body func(*perdure.Context) (O, error)) Result[O] {
	h.Helper()
	return h.WaitForResult(h.StartMain(body))
}

// WaitForResult blocks until run has finished.
func (h *Harness) WaitForResult[O any](run perdure.Run[O]) Result[O] {
	return NewResult(run.Wait(h.Ctx))
}

// Call calls op on the entity key.
func (h *Harness) Call[S, I, O any](
	op perdure.Op[S, I, O], key perdure.Key[S], input I, options ...perdure.CallOption,
) Result[O] {
	return NewResult(perdure.Call(h.Ctx, h.Client, op, key, input, options...))
}

// Signal signals op on the entity key.
func (h *Harness) Signal[S, I, O any](
	op perdure.Op[S, I, O], key perdure.Key[S], input I, options ...perdure.SignalOption,
) {
	h.Helper()
	h.Must(perdure.Signal(h.Ctx, h.Client, op, key, input, options...))
}

// Inspect returns the state and metadata of the entity key, or the zero value if it does not exist.
func (h *Harness) Inspect[S any](key perdure.Key[S]) perdure.EntityInfo[S] {
	h.Helper()
	info, _, err := perdure.Inspect(h.Ctx, h.Client, key)
	h.Must(err)
	return info
}

// EntityExists reports whether the entity key has a state.
func (h *Harness) EntityExists[S any](key perdure.Key[S]) bool {
	h.Helper()
	_, found, err := perdure.Read(h.Ctx, h.Client, key)
	h.Must(err)
	return found
}

// GetInstance returns the run id, or the zero value if it does not exist.
func (h *Harness) GetInstance(id string) perdure.Instance {
	h.Helper()
	run, _, err := h.Client.Instance(h.Ctx, id)
	h.Must(err)
	return run
}

// GetWaits returns what the run or entity id is waiting for.
func (h *Harness) GetWaits(id string) []perdure.Wait {
	h.Helper()
	waits, _, err := h.Client.Waits(h.Ctx, id)
	h.Must(err)
	return waits
}

// WaitForStatus polls until the run id has the expected status.
func (h *Harness) WaitForStatus(id string, expected perdure.Status) {
	h.Helper()
	WaitUntil(h, id+" is "+string(expected), func() bool { return h.GetInstance(id).Status == expected })
}

// WaitForStall polls until the run id has stalled, and returns the reason.
func (h *Harness) WaitForStall(id string) string {
	h.Helper()
	WaitUntil(h, id+" has stalled", func() bool { return h.GetInstance(id).Stalled != "" })
	return h.GetInstance(id).Stalled
}

// FindLogLines returns the lines of Logs that contain substring.
func (h *Harness) FindLogLines(substring string) (lines []string) {
	for line := range strings.Lines(h.Logs.String()) {
		if strings.Contains(line, substring) {
			lines = append(lines, line)
		}
	}
	return lines
}
