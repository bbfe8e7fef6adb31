package perdure

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
	"github.com/perdure-dev/perdure/internal/worker"
)

// App is the set of handlers that a worker runs. Create it with [NewApp], and register handlers with
// [HandleOrchestration], [HandleActivity], [HandleOp] and [HandleEntity]. Do not modify it after passing it to
// [StartWorker], which also reports all registration errors.
type App struct {
	orchestrations     handlerMap[orchestrationFunc]
	activities         handlerMap[worker.ActivityFunc]
	entities           map[string]entityHandler // by name in lower case
	registrationErrors []error
	allowsMissingOps   bool // a declared operation may lack a handler
}

// NewApp returns an app without handlers.
func NewApp() *App {
	return &App{
		orchestrations: handlerMap[orchestrationFunc]{},
		activities:     handlerMap[worker.ActivityFunc]{},
		entities:       map[string]entityHandler{},
	}
}

// With returns a copy of the app in which the handlers of stubs replace or add
// to its own. It is for tests: the copy may leave operations without a handler.
func (app *App) With(stubs *App) *App {
	merged := NewApp()
	merged.allowsMissingOps = true
	for _, part := range []*App{app, stubs} {
		maps.Copy(merged.orchestrations, part.orchestrations)
		maps.Copy(merged.activities, part.activities)
		merged.registrationErrors = append(merged.registrationErrors, part.registrationErrors...)
		for _, entity := range part.entities {
			entity.copyTo(merged)
		}
	}
	return merged
}

func (app *App) recordError(err error) {
	if err != nil {
		app.registrationErrors = append(app.registrationErrors, err)
	}
}

func (app *App) recordErrorf(format string, args ...any) {
	app.recordError(fmt.Errorf(format, args...))
}

func (app *App) validateHandlers(supportsExtensions bool) error {
	errs := slices.Clone(app.registrationErrors)
	if len(app.orchestrations)+len(app.activities)+len(app.entities) == 0 {
		errs = append(errs, errors.New("the app has no handlers"))
	}
	for _, name := range slices.Sorted(maps.Keys(app.entities)) {
		if !app.allowsMissingOps {
			errs = append(errs, app.entities[name].listMissingHandlers()...)
		}
	}
	limits := map[string]*protocol.RateLimit{}
	for _, key := range app.activities.listSortedKeys() {
		limit := app.activities[key].decl.limit
		if limit == nil {
			continue
		}
		if !supportsExtensions {
			return newUnsupportedError("rate limits")
		}
		if other := limits[limit.Name]; other != nil && !proto.Equal(other, limit) {
			errs = append(errs, fmt.Errorf("rate limit %q is declared twice, with different rates", limit.Name))
		}
		limits[limit.Name] = limit
	}
	return markInvalid(errors.Join(errs...))
}

// buildFilters subscribes only to the tasks that the app has handlers for. An orchestration's version must
// match. An activity without a version serves every version, because a call without one carries the version of
// its orchestration.
func (app *App) buildFilters() *protocol.WorkItemFilters {
	filters := new(protocol.WorkItemFilters)
	for _, key := range app.orchestrations.listSortedKeys() {
		filters.Orchestrations = append(filters.Orchestrations,
			&protocol.OrchestrationFilter{Name: app.orchestrations.getDeclaredName(key), Versions: []string{key.version}})
	}
	for _, key := range app.activities.listSortedKeys() {
		filter := &protocol.ActivityFilter{
			Name:  app.activities.getDeclaredName(key),
			Limit: app.activities[key].decl.limit,
		}
		if key.version != "" {
			filter.Versions = []string{key.version}
		}
		filters.Activities = append(filters.Activities, filter)
	}
	for _, name := range slices.Sorted(maps.Keys(app.entities)) {
		filters.Entities = append(filters.Entities, app.entities[name].buildFilter(name))
	}
	return filters
}

// findActivity matches by the rules of buildFilters, and prefers the version that r names.
func (app *App) findActivity(r *protocol.ActivityRequest) (worker.Activity, bool) {
	for _, version := range []string{r.Version.GetValue(), r.MatchedVersion, ""} {
		if h, ok := app.activities.findHandler(r.Name, version); ok {
			return worker.Activity{Run: h.run, Timeout: h.decl.timeout}, true
		}
	}
	return worker.Activity{}, false
}

func (app *App) buildBatchRunners() map[string]worker.BatchRunner {
	runners := make(map[string]worker.BatchRunner, len(app.entities))
	for name, entity := range app.entities {
		runners[name] = entity.buildBatchRunner()
	}
	return runners
}

func (app *App) newProgramFinder(log *slog.Logger) replay.Finder {
	return func(name, version string) (replay.Program, error) {
		h, ok := app.orchestrations.findHandler(name, version)
		if !ok {
			return nil, fmt.Errorf("this worker has no code for orchestration %q, version %q", name, version)
		}
		return func(
			execution *replay.Execution, started *protocol.ExecutionStartedEvent,
		) *protocol.CompleteOrchestrationAction {
			ctx := &Context{execution: execution, name: name, workerLog: log}
			output, err := h.run(ctx, started.Input)
			if sdkerrors.IsInputError(err) {
				execution.RejectInput(started, err)
			}
			execution.SetFailureCauses(ctx.findCauses(err))
			return newCompletionAction(output, err)
		}, nil
	}
}
