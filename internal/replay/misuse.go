package replay

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/petermattis/goid"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ErrWrongGoroutine stalls a run whose code took a step from a goroutine that it had started.
var ErrWrongGoroutine = errors.New("the orchestration used its Context or a Future on another goroutine. " +
	"To run steps concurrently, use Start with perdure.All or Context.Any, or child orchestrations")

// CheckGoroutine must precede every call that modifies the execution or waits. On any goroutine except the
// program's own it stalls the run and returns ErrWrongGoroutine. The caller must then return immediately, so
// that a program that waits for that goroutine can finish its orchestration task.
func (x *Execution) CheckGoroutine() error {
	if goid.Get() == x.goroutineID {
		return nil
	}
	const maxCalls = 10_000
	switch x.foreignCallCount.Add(1) {
	case 1:
		err := fmt.Errorf("%w\n%s", ErrWrongGoroutine, debug.Stack())
		x.misuse.Store(&err)
		if x.onMisuse != nil {
			x.onMisuse(err)
		}
	case maxCalls: // the goroutine is looping on calls that no longer block
		x.foreignCallCount.Store(1)
		runtime.Goexit()
	}
	return ErrWrongGoroutine
}

type executionKey struct{ instanceID, executionID string }

func getExecutionKey(request *protocol.OrchestratorRequest) executionKey {
	return executionKey{instanceID: request.InstanceId, executionID: request.ExecutionId.GetValue()}
}

// newExecution returns an execution whose misuse the runner records. The offending goroutine can outlive the
// orchestration task that started it, so without the record every replay could succeed without that goroutine's
// step.
func (r *Runner) newExecution(request *protocol.OrchestratorRequest) *Execution {
	x := New(request.InstanceId, r.findProgram)
	key := getExecutionKey(request)
	x.onMisuse = func(err error) {
		const maxExecutions = 10_000
		r.mu.Lock()
		if len(r.misused) >= maxExecutions {
			clear(r.misused)
		}
		putEntry(&r.misused, key, err)
		r.mu.Unlock()
		if r.OnMisuse != nil {
			r.OnMisuse(key.instanceID, err)
		}
	}
	return x
}

// GetMisuse returns the ErrWrongGoroutine that stalls the execution of request, or nil.
func (r *Runner) GetMisuse(request *protocol.OrchestratorRequest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.misused[getExecutionKey(request)]
}
