// Package replay runs Go orchestration code against a history.
//
// The code runs in one coroutine, and events are applied to it one at a time. A cached execution, which gets
// only the new events, and a replayed one share that code path, so their states cannot diverge.
package replay

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/petermattis/goid"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Program is orchestration code. It returns the action that ends the execution.
type Program func(*Execution, *protocol.ExecutionStartedEvent) *protocol.CompleteOrchestrationAction

// Finder returns the program of an orchestration, or an error if the worker has none.
type Finder func(name, version string) (Program, error)

// Execution is the in-memory state of one execution of a run. The worker calls RunTask, HasEnded and Close. The
// program calls the other methods, from inside its coroutine.
type Execution struct {
	instanceID         string
	findProgram        Finder
	supportsExtensions bool

	coroutinePool    *coroutinePool
	*coroutine       // nil until the program starts
	returned, closed bool
	stallErr         error
	completion       *protocol.CompleteOrchestrationAction

	// The only fields that another goroutine may use. goroutineID is set before the program starts.
	goroutineID      int64
	foreignCallCount atomic.Int32
	misuse           atomic.Pointer[error]
	onMisuse         func(err error)

	now, startTime time.Time
	replayingPast  bool // the current event belongs to an earlier orchestration task
	secondPass     bool // this is the second pass of a strict replay
	eventIndex     int  // counts events, to order completions
	idSeed         uuid.UUID
	userIDCount    uint64
	customStatus   protocol.Payload

	steps            pendingSteps
	tasksByStep      map[int32]*Task
	tasksByRequestID map[string]*Task // entity calls, locks and decisions
	criticalSection  *CriticalSection
	events           externalEvents
	rewindLog        rewindLog
	hasParent        bool
	// recordedTimers holds the code's timers that the orchestration task being replayed has confirmed.
	recordedTimers []*Task

	waitCount    uint64 // a task whose waitNumber equals it makes the program runnable on completion
	awaitedTasks []*Task
	runnable     bool

	suspended       bool
	suspendedEvents []*protocol.HistoryEvent // arrived while suspended
}

// New returns an execution to which no event has been applied.
func New(instanceID string, find Finder) *Execution {
	return &Execution{instanceID: instanceID, findProgram: find}
}

// InstanceID returns the run's id.
func (x *Execution) InstanceID() string { return x.instanceID }

// Now returns the start time of the current orchestration task.
func (x *Execution) Now() time.Time { return x.now }

// IsReplaying reports whether the program has already run this code, or is being unwound by Close.
func (x *Execution) IsReplaying() bool { return x.replayingPast || x.secondPass || x.closed }

// SupportsExtensions reports whether the server is Perdure.
func (x *Execution) SupportsExtensions() bool { return x.supportsExtensions }

// SetStatus sets the custom status that the orchestration task reports.
func (x *Execution) SetStatus(status protocol.Payload) { x.customStatus = status }

// NewID returns the next of a series of ids that is the same on every replay.
func (x *Execution) NewID() string {
	x.userIDCount++
	return x.deriveID('u', x.userIDCount)
}

// deriveID returns the deterministic UUID number n of series. The seed is the instance id and the time of the
// first orchestration task. The execution id is unsuitable, since a rewind changes it.
func (x *Execution) deriveID(series byte, n uint64) string {
	if x.idSeed == uuid.Nil { // computed lazily, since many executions derive no id
		x.idSeed = uuid.NewSHA1(
			uuid.NameSpaceOID, binary.BigEndian.AppendUint64([]byte(x.instanceID), uint64(x.startTime.UnixNano())),
		)
	}
	return uuid.NewSHA1(x.idSeed, binary.BigEndian.AppendUint64([]byte{series}, n)).String()
}

func (x *Execution) startProgram(started *protocol.ExecutionStartedEvent) error {
	if x.coroutine != nil {
		return fmt.Errorf("duplicate ExecutionStarted event at index %d", x.eventIndex)
	}
	program, err := x.findProgram(started.Name, started.Version.GetValue())
	if err != nil {
		return err
	}
	x.hasParent = started.ParentInstance != nil
	x.startTime = x.now
	x.coroutine = x.coroutinePool.acquireCoroutine()
	x.body = func() {
		defer func() {
			if cause := recover(); cause != nil {
				x.returned = true
				x.stallErr = fmt.Errorf("the orchestration panicked: %v\n%s", cause, debug.Stack())
			}
		}()
		x.goroutineID = goid.Get()
		x.completeExecution(program(x, started))
		x.returned = true
	}
	x.runnable = true
	return nil
}

func (x *Execution) completeExecution(completion *protocol.CompleteOrchestrationAction) {
	// Perdure releases the locks of a finished execution itself, but other servers may not.
	if x.criticalSection != nil && !x.criticalSection.atomic {
		x.criticalSection.Unlock()
	}
	x.completion = completion
}

// Stall fails the orchestration task with err, so that none of its actions is recorded. It does not return.
func (x *Execution) Stall(err error) {
	x.stallErr = cmp.Or(x.stallErr, err)
	for {
		x.yieldToTask()
	}
}

// yieldToTask suspends the coroutine until an event makes the program runnable.
func (x *Execution) yieldToTask() {
	if x.closed || !x.yield(struct{}{}) {
		runtime.Goexit()
	}
}

// Close unwinds the program. Its deferred calls run, but the steps that they take are discarded.
func (x *Execution) Close() {
	if x.closed {
		return
	}
	x.closed = true
	switch {
	case x.returned:
		x.coroutinePool.releaseCoroutine(x.coroutine)
	case x.coroutine != nil:
		go x.stop() // iter.Pull propagates the Goexit to the caller of stop
	}
}
