package replay

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Task is a pending result that the program can await: a call, a timer, an external event or a lock.
type Task struct {
	done       bool
	arrival    arrival // of the event that completed it
	output     protocol.Payload
	failure    *protocol.TaskFailureDetails
	resultRead bool
	waitNumber uint64

	step          int32 // the id of its latest action
	signature     signature
	outcomeNumber int // its index in rewindLog.outcomes plus one, or zero

	eventName    string // for an external event: its name, until it has claimed one
	claimNumber  int32  // counts the claimed events from 1
	untypedInput bool   // the claimed event was sent as untyped JSON

	timer   *timer
	childID string

	call            Call
	sendAttempt     func() // nil for a task that is not a call, and after completion
	attemptCount    int
	startTime       time.Time
	isEntityCall    bool
	criticalSection *CriticalSection // in which an entity call was made, or nil
}

// timer is a timer that the program has started, as opposed to the backoff timer of a retry.
type timer struct {
	// fireAt is the due time that the program requests. recordedAt is the effective one, which an earlier
	// version of the program may have set.
	fireAt, recordedAt time.Time
	boundsWait         bool // it has raced against something other than a timer
}

// RetryFunc returns whether, and after what delay, to retry after failure. attemptCount includes the failed
// attempt, and elapsed is the time since the first one.
type RetryFunc = func(attemptCount int, elapsed time.Duration, failure *protocol.TaskFailureDetails) (time.Duration, bool)

// Call holds the replay and retry settings of a step that has an input.
type Call struct {
	// Aliases are earlier names, which old histories may hold.
	Aliases []string
	// CompareInput returns how a replayed input differs from the recorded one, or nil if they
	// are equivalent. It gets only inputs that are not identical. Nil accepts every input.
	CompareInput func(recorded, replayed string) error
	// Retry is nil for a single attempt.
	Retry RetryFunc
	// MaxAttempts is the maximum number of attempts that Retry allows, or negative for no limit.
	MaxAttempts int
}

func (x *Execution) startFirstAttempt(task *Task, sendAttempt func()) *Task {
	x.recordProgress(task.signature)
	task.sendAttempt = sendAttempt
	task.attemptCount = 1
	task.startTime = x.now
	sendAttempt()
	return task
}

// CallActivity calls an activity.
func (x *Execution) CallActivity(action *protocol.ScheduleTaskAction, call Call) *Task {
	task := &Task{call: call, signature: signature{kind: activityKind, name: action.Name}}
	return x.startFirstAttempt(task, func() {
		x.addAwaitedStep(task, &protocol.OrchestratorAction_ScheduleTask{ScheduleTask: action})
	})
}

// StartChild starts a child orchestration. If action has no InstanceId, it derives a deterministic one.
func (x *Execution) StartChild(action *protocol.CreateSubOrchestrationAction, call Call) *Task {
	if action.InstanceId == "" {
		action.InstanceId = x.deriveStepID()
	}
	task := &Task{call: call, signature: signature{kind: childKind, name: action.Name}, childID: action.InstanceId}
	return x.startFirstAttempt(task, func() {
		if task.attemptCount > 1 {
			action = proto.CloneOf(action) // an embedded engine may still hold that of an earlier attempt
		}
		action.HasRetryPolicy = call.Retry != nil
		action.LastAttempt = call.Retry == nil || task.attemptCount == call.MaxAttempts
		x.addAwaitedStep(task, &protocol.OrchestratorAction_CreateSubOrchestration{CreateSubOrchestration: action})
	})
}

func (x *Execution) addAwaitedStep(task *Task, body protocol.ActionBody) {
	task.step = x.steps.addStep(body, task.signature, &task.call)
	putEntry(&x.tasksByStep, task.step, task)
}

// deriveStepID returns a deterministic UUID for the next action.
func (x *Execution) deriveStepID() string { return x.deriveID('s', uint64(x.steps.getNextID())) }

// StartTimer returns a task that completes at the time at.
func (x *Execution) StartTimer(at time.Time) *Task {
	task := &Task{signature: signature{kind: timerKind}, timer: &timer{fireAt: at, recordedAt: at}}
	x.recordProgress(task.signature)
	task.step = x.addTimerStep(at, task)
	return task
}

func (x *Execution) addTimerStep(at time.Time, task *Task) int32 {
	body := &protocol.OrchestratorAction_CreateTimer{
		CreateTimer: &protocol.CreateTimerAction{FireAt: timestamppb.New(at)},
	}
	if task.childID != "" {
		body.CreateTimer.RetriedStep = task.step
	}
	id := x.steps.addStep(body, signature{kind: timerKind}, nil)
	putEntry(&x.tasksByStep, id, task)
	return id
}

// handleResult completes task or schedules its retry. It runs when the event is applied, not when the program
// reads the result, so the retries of concurrent calls overlap and replay deterministically.
func (x *Execution) handleResult(task *Task, output protocol.Payload, failure *protocol.TaskFailureDetails) {
	if task == nil || task.done {
		return
	}
	task.output, task.failure = output, failure
	if failure != nil && task.call.Retry != nil && x.mayRetry(task) {
		if delay, shouldRetry := task.call.Retry(task.attemptCount, x.now.Sub(task.startTime), failure); shouldRetry {
			x.addTimerStep(x.now.Add(delay), task)
			return
		}
	}
	x.completeTask(task, x.now)
}

// mayRetry prevents a retry after the execution has ended, and of an entity call outside its original critical
// section.
func (x *Execution) mayRetry(task *Task) bool {
	return x.completion == nil && (!task.isEntityCall || task.criticalSection == x.criticalSection)
}

func (x *Execution) handleTimerFired(task *Task, at time.Time) {
	switch {
	case task == nil || task.done:
	case task.sendAttempt != nil && x.mayRetry(task):
		task.attemptCount++
		task.sendAttempt()
	default:
		x.completeTask(task, at)
	}
}

func (x *Execution) completeTask(task *Task, at time.Time) {
	task.done = true
	task.arrival = arrival{eventIndex: x.eventIndex, unixNanos: at.UnixNano()}
	task.sendAttempt = nil
	x.recordOutcome(task)
	x.runnable = x.runnable || task.waitNumber == x.waitCount
}
