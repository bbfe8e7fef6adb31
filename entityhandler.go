package perdure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/worker"
)

// entityHandler is a [*boundEntity] with any state type.
type entityHandler interface {
	buildBatchRunner() worker.BatchRunner
	buildFilter(name string) *protocol.EntityFilter
	listMissingHandlers() []error
	copyTo(*App)
}

// boundEntity holds an app's handlers for one entity name.
type boundEntity[S any] struct {
	decls         []*entityDeclaration
	ops           handlerMap[worker.OperationFunc[S]]
	fallback      worker.OperationFunc[S] // from HandleEntity, or nil
	droppedFields []string                // of all decls
}

// getOrAddEntity records an error and returns nil if app has an entity with the name of d and another state type.
func getOrAddEntity[S any](app *App, d *entityDeclaration) *boundEntity[S] {
	app.recordError(d.err)
	name := strings.ToLower(d.name)
	if app.entities[name] == nil {
		app.entities[name] = &boundEntity[S]{ops: handlerMap[worker.OperationFunc[S]]{}}
	}
	e, ok := app.entities[name].(*boundEntity[S])
	if !ok {
		app.recordErrorf("%s is declared twice, with different types of state", d)
		return nil
	}
	if !slices.Contains(e.decls, d) {
		e.decls = append(e.decls, d)
		e.droppedFields = append(e.droppedFields, d.droppedFields...)
	}
	return e
}

func (e *boundEntity[S]) copyTo(app *App) {
	if copied := getOrAddEntity[S](app, e.decls[0]); copied != nil {
		maps.Copy(copied.ops, e.ops)
		if e.fallback != nil {
			copied.fallback = e.fallback
		}
	}
}

// listMissingHandlers returns an error for each declared operation without a handler, which would block its queue.
func (e *boundEntity[S]) listMissingHandlers() (errs []error) {
	for _, entity := range e.decls {
		for _, op := range entity.listOps() {
			if _, found := e.findOperation(op.name); !found {
				errs = append(errs, fmt.Errorf("%s of %s has no handler", op, entity))
			}
		}
	}
	return errs
}

// findOperation prefers the operation's own handler, then the built-in delete, then the fallback.
func (e *boundEntity[S]) findOperation(name string) (worker.OperationHandler[S], bool) {
	if h, found := e.ops.findHandler(name, ""); found {
		return worker.OperationHandler[S]{Run: h.run, Retry: h.decl.retry}, true
	}
	if strings.EqualFold(name, deleteOperation) {
		return worker.OperationHandler[S]{}, true
	}
	return worker.OperationHandler[S]{Run: e.fallback}, e.fallback != nil
}

func (e *boundEntity[S]) buildBatchRunner() worker.BatchRunner {
	return &worker.Entity[S]{
		Description:   e.decls[0].String(),
		Stateless:     isNone[S](),
		DroppedFields: e.droppedFields,
		FindOperation: e.findOperation,
	}
}

// buildFilter subscribes only to the operations that have a handler.
func (e *boundEntity[S]) buildFilter(name string) *protocol.EntityFilter {
	filter := &protocol.EntityFilter{Name: name}
	if !isNone[S]() {
		filter.StateSchema = payload.Schema[S]()
	}
	if e.fallback == nil {
		filter.Operations = []string{deleteOperation}
		for _, key := range e.ops.listSortedKeys() {
			filter.Operations = append(filter.Operations, key.name)
		}
	}
	return filter
}
