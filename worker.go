package perdure

import (
	"context"
	"errors"

	"github.com/perdure-dev/perdure/internal/worker"
)

// Worker runs the handlers of an [App] for an engine. Any number of workers can run concurrently, in any
// number of processes. A worker reconnects automatically.
type Worker struct{ worker *worker.Worker }

// StartWorker validates app and options, and returns once the worker is receiving tasks. While the engine
// is unavailable it retries until ctx ends. ctx bounds only the start: the worker runs until [Worker.Stop].
func StartWorker(ctx context.Context, c *Client, app *App, options ...WorkerOption) (*Worker, error) {
	config, err := newWorkerConfig(options)
	if err = errors.Join(err, app.validateHandlers(c.conn.SupportsExtensions())); err != nil {
		return nil, err
	}
	started, err := worker.Start(ctx, worker.Config{
		Options:           config.Options,
		Conn:              c.conn,
		Log:               c.log,
		Tracer:            c.tracer,
		Errors:            failureEncoder,
		Filters:           app.buildFilters(),
		FindOrchestration: app.newProgramFinder(c.log),
		FindActivity:      app.findActivity,
		Entities:          app.buildBatchRunners(),
	})
	if err != nil {
		return nil, toSDKError(err)
	}
	return &Worker{worker: started}, nil
}

// Stop stops receiving tasks, and waits up to the [DrainTimeout] for the running ones. Then it cancels
// their contexts, and the engine redelivers them to another worker. It may be called more than once.
func (w *Worker) Stop() { w.worker.Stop() }
