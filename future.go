package perdure

import "github.com/perdure-dev/perdure/internal/replay"

// Future is a result that an orchestration can wait for. The zero value is done, with the zero T.
type Future[T any] struct {
	ctx  *Context
	task *replay.Task // nil if the call was rejected before it was scheduled
	err  error
}

// Get waits for the result. Further calls return the same result.
//
// A result that does not decode as a T stalls the run until a worker has a compatible type. The exception is an
// event that was sent as untyped JSON, such as over HTTP: Get returns its decoding error, which is [ErrInvalid].
func (f Future[T]) Get() (result T, err error) {
	if f.task == nil {
		return result, f.err
	}
	if err := f.ctx.execution.CheckGoroutine(); err != nil {
		return result, err
	}
	output, failure := f.ctx.execution.AwaitResult(f.task)
	if failure != nil {
		return result, f.ctx.trackFailure(f.task, failure)
	}
	if result, err = decodePayload[T]("result", output); err != nil {
		f.ctx.execution.RejectResult(f.task, err)
	}
	return result, err
}

// Awaitable is a [Future] of any type.
type Awaitable interface{ getTask() *replay.Task }

func (f Future[T]) getTask() *replay.Task { return f.task }

// Any waits until one of futures is done, and returns its index. If several are done, it selects the one that
// completed first, so a replay selects the same. The others are not cancelled, and can be awaited again. Without
// futures it returns -1.
func (c *Context) Any(futures ...Awaitable) int { return awaitFirst(c, futures) }

// First is [Context.Any] for a slice of one type, such as a sliding window of calls.
func First[T any](ctx *Context, futures ...Future[T]) int { return awaitFirst(ctx, futures) }

func awaitFirst[F Awaitable](c *Context, futures []F) int {
	if len(futures) == 0 {
		return -1
	}
	if c.execution.CheckGoroutine() != nil {
		return 0
	}
	tasks := make([]*replay.Task, len(futures))
	for i, future := range futures {
		tasks[i] = future.getTask()
	}
	return c.execution.Await(tasks...)
}

// All waits for all futures, even after a failure, and returns their results in order. firstErr is the error of
// the failed future with the lowest index.
func All[T any](futures ...Future[T]) (results []T, firstErr error) {
	results = make([]T, len(futures))
	for i, future := range futures {
		var err error
		if results[i], err = future.Get(); firstErr == nil {
			firstErr = err
		}
	}
	return results, firstErr
}
