package perdure

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
)

// Context is passed to an orchestration's handler, and provides its deterministic time, ids, timers and locks.
// It is deliberately not a context.Context, so that it cannot be passed to I/O. Use it only on the handler's own
// goroutine: a step or a wait on any other goroutine stalls the run.
type Context struct {
	execution *replay.Execution
	name      string
	workerLog *slog.Logger
	log       *slog.Logger
	// failedTasks maps each error that the handler has received to the task that failed with it.
	failedTasks map[*Failure]*replay.Task
}

// InstanceID returns the id of the run.
func (c *Context) InstanceID() string { return c.execution.InstanceID() }

// Now returns the start time, in UTC, of the orchestration task that first reached this point in the code. It is
// the same on every replay.
func (c *Context) Now() time.Time { return c.execution.Now() }

// NewID returns a UUID that is unique, and the same on every replay.
func (c *Context) NewID() string {
	if c.execution.CheckGoroutine() != nil {
		return ""
	}
	return c.execution.NewID()
}

// Sleep waits for d on a durable timer, which survives restarts and occupies no worker.
func (c *Context) Sleep(d time.Duration) {
	_, _ = c.After(d).Get() // the only possible error has already stalled the run
}

// After returns a timer, to race against other futures with [Context.Any].
func (c *Context) After(d time.Duration) Future[None] {
	if err := c.execution.CheckGoroutine(); err != nil {
		return Future[None]{err: err}
	}
	return Future[None]{ctx: c, task: c.execution.StartTimer(c.Now().Add(d))}
}

// SetStatus publishes a value, as JSON, in the run's [Instance].CustomStatus.
func (c *Context) SetStatus(status any) error {
	encoded, err := encodePayload("custom status", status)
	if err = cmp.Or(c.execution.CheckGoroutine(), err); err == nil {
		c.execution.SetStatus(encoded)
	}
	return err
}

// trackFailure decodes the failure of task, and records it for findCauses.
func (c *Context) trackFailure(task *replay.Task, details *protocol.TaskFailureDetails) error {
	failure := decodeFailure(details)
	if c.failedTasks == nil {
		c.failedTasks = map[*Failure]*replay.Task{}
	}
	c.failedTasks[failure] = task
	return failure
}

// findCauses returns the tasks whose errors err wraps.
func (c *Context) findCauses(err error) (tasks []*replay.Task) {
	if len(c.failedTasks) == 0 {
		return nil
	}
	sdkerrors.Walk(err, func(wrapped error) {
		failure, isFailure := wrapped.(*Failure) //nolint:errorlint // Walk unwraps
		if isFailure && c.failedTasks[failure] != nil {
			tasks = append(tasks, c.failedTasks[failure])
		}
	})
	return tasks
}

// Log returns the worker's logger, with the orchestration's name and the run's id as attributes. It discards
// records during a replay.
func (c *Context) Log() *slog.Logger {
	if c.log == nil {
		handler := replay.NewLogHandler(c.workerLog.Handler(), c.execution)
		c.log = slog.New(handler).With("orchestration", c.name, "id", c.InstanceID())
	}
	return c.log
}
