// Package worker receives tasks from an engine, runs their handlers and reports the results. It works
// on encoded payloads: the SDK supplies the typed handlers through [Config].
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
	"github.com/perdure-dev/perdure/internal/tracing"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Options holds the settings that users can change. The SDK sets the defaults and validates them.
type Options struct {
	// The maximum number of concurrent tasks of each kind.
	MaxOrchestrationTasks, MaxActivityTasks, MaxEntityBatches int32
	// MaxCachedExecutions is ignored if the connection is not sticky.
	MaxCachedExecutions int
	// StrictReplay selects replay.NewStrictRunner.
	StrictReplay bool
	// DrainTimeout is how long Stop waits before it cancels running tasks.
	DrainTimeout time.Duration
}

// Config is the input of [Start].
type Config struct {
	Options
	Conn   transport.Conn
	Log    *slog.Logger
	Tracer tracing.Tracer
	Errors sdkerrors.Encoder

	// Filters selects the tasks that the handlers below can run.
	Filters           *protocol.WorkItemFilters
	FindOrchestration replay.Finder
	FindActivity      func(*protocol.ActivityRequest) (Activity, bool)
	// Entities is keyed by entity name, in lower case.
	Entities map[string]BatchRunner
}

// Worker runs tasks until it is stopped, and reconnects whenever its session ends.
type Worker struct {
	config           Config
	subscribeRequest *protocol.GetWorkItemsRequest
	runner           *replay.Runner

	// Orchestration tasks have their own pool, because a goroutine that an activity has locked to its
	// thread cannot resume a coroutine.
	handlerPool, orchestrationPool goroutinePool
	// orchestrationSlots is a semaphore. The engine enforces the same limit, but does not count speculative tasks.
	orchestrationSlots chan struct{}

	stopCtx     context.Context // cancelled by Stop
	requestStop context.CancelFunc
	stopped     chan struct{}
}

// Start returns once the worker is subscribed. While the engine is unavailable it retries until ctx
// ends. ctx has no effect after Start has returned.
func Start(ctx context.Context, config Config) (*Worker, error) {
	w := &Worker{
		config: config,
		subscribeRequest: &protocol.GetWorkItemsRequest{
			MaxConcurrentOrchestrationWorkItems: config.MaxOrchestrationTasks,
			MaxConcurrentActivityWorkItems:      config.MaxActivityTasks,
			MaxConcurrentEntityWorkItems:        config.MaxEntityBatches,
			WorkerName:                          getProcessName(),
			WorkItemFilters:                     config.Filters,
		},
		runner:             newRunner(&config),
		orchestrationSlots: make(chan struct{}, config.MaxOrchestrationTasks),
		stopped:            make(chan struct{}),
	}
	w.runner.OnMisuse = w.reportMisuse
	isUnavailable := func(err error) bool { return protocol.GetCode(err) == protocol.CodeUnavailable }
	firstSession, err := w.openSession(ctx, isUnavailable)
	if err != nil {
		w.releaseResources()
		return nil, err
	}
	w.stopCtx, w.requestStop = context.WithCancel(context.Background())
	go w.runSessions(firstSession)
	return w, nil
}

// Stop drains the worker, and returns when it has stopped. It may be called more than once.
func (w *Worker) Stop() {
	w.requestStop()
	<-w.stopped
}

func newRunner(config *Config) *replay.Runner {
	switch {
	case config.StrictReplay:
		return replay.NewStrictRunner(config.FindOrchestration)
	case config.Conn.IsSticky():
		return replay.NewRunner(config.FindOrchestration, config.MaxCachedExecutions)
	default:
		return replay.NewRunner(config.FindOrchestration, 0)
	}
}

func getProcessName() string {
	host, _ := os.Hostname() // the name is only displayed, so an empty host is acceptable
	return sdkerrors.ToValidUTF8(fmt.Sprintf("%s on %s, pid %d", filepath.Base(os.Args[0]), host, os.Getpid()))
}

func (w *Worker) releaseResources() {
	w.runner.Close()
	w.handlerPool.close()
	w.orchestrationPool.close()
	close(w.stopped)
}
