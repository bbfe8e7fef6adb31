package replay

import (
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// A rewind removes failures from the history, so the code must not have acted on them in any way
// that the history shows. Only the worker knows that. It records when the code first observes each
// outcome, and when it last made progress, by taking a step or reading an event.
//
// The code resumes at the first failure or timeout that it observed after its last progress. Each
// outcome that it had not observed by then leaves the history too: a failure to be repeated, and
// any other to be delivered again. So a replay blocks exactly there until the new events arrive.

// outcome is the completion of a task. It holds no payload, since it lives as long as the execution.
type outcome struct {
	eventIndex        int32
	step              int32
	observationNumber int32 // counts from 1, and is zero until the program observes the outcome
	timedOut          bool  // a timer that won a race
	failedTask        *Task // nil after a success
}

// rewindLog records the inputs of planRewind.
type rewindLog struct {
	outcomes         []outcome
	timeouts         []*Task // the timers that bound a wait
	observationCount int32
	// progressAt is observationCount at the code's last progress, which was lastProgress.
	progressAt   int32
	lastProgress signature
	causes       []*Task // the failures that the returned error wraps
}

func (x *Execution) recordProgress(actionSignature signature) {
	x.rewindLog.progressAt, x.rewindLog.lastProgress = x.rewindLog.observationCount, actionSignature
}

func (x *Execution) recordOutcome(task *Task) {
	record := outcome{eventIndex: int32(x.eventIndex), step: task.step}
	if task.failure != nil {
		record.failedTask = task
	}
	x.rewindLog.outcomes = append(x.rewindLog.outcomes, record)
	task.outcomeNumber = len(x.rewindLog.outcomes)
}

// markTimeouts records the timers in race that compete with a task that is not a timer.
func (x *Execution) markTimeouts(race []*Task) {
	if len(race) < 2 || !slices.ContainsFunc(race, func(task *Task) bool { return task.timer == nil }) {
		return
	}
	for _, task := range race {
		if task.timer != nil && !task.timer.boundsWait {
			task.timer.boundsWait = true
			x.rewindLog.timeouts = append(x.rewindLog.timeouts, task)
		}
	}
}

func (x *Execution) recordObservation(task *Task, inRace bool) {
	if task.outcomeNumber == 0 {
		return
	}
	if record := &x.rewindLog.outcomes[task.outcomeNumber-1]; record.observationNumber == 0 {
		x.rewindLog.observationCount++
		record.observationNumber = x.rewindLog.observationCount
		record.timedOut = inRace && task.timer != nil && task.timer.boundsWait
	}
}

// SetFailureCauses names the tasks whose failures are wrapped by the error that the code is returning.
func (x *Execution) SetFailureCauses(tasks []*Task) { x.rewindLog.causes = tasks }

// planRewind requires a failed execution to which all events of its last orchestration task have been applied.
func (x *Execution) planRewind() *protocol.RewindPlan {
	plan := new(protocol.RewindPlan)
	for _, unread := range x.events.listUnread() {
		plan.UnreadEvents = append(plan.UnreadEvents, int32(unread.eventIndex))
	}
	resumesAt := x.rewindLog.findResumePoint()
	isUndone := func(record outcome) bool {
		return resumesAt > 0 && (record.observationNumber == 0 || record.observationNumber >= resumesAt)
	}
	if plan.Refusal = x.rewindLog.explainRejection(x.completion.FailureDetails, isUndone); plan.Refusal != "" {
		return plan
	}
	for _, record := range x.rewindLog.outcomes {
		switch {
		case !isUndone(record):
		case record.failedTask != nil:
			plan.RepeatedFailures = append(plan.RepeatedFailures, record.eventIndex)
		default:
			plan.UnreadResults = append(plan.UnreadResults, record.eventIndex)
		}
	}
	for _, task := range x.rewindLog.timeouts {
		if task.outcomeNumber == 0 || isUndone(x.rewindLog.outcomes[task.outcomeNumber-1]) {
			plan.Timeouts = append(plan.Timeouts, task.step)
		}
	}
	return plan
}

// findResumePoint returns the number of the first observation of a failure or a timeout since the last progress,
// or zero.
func (l *rewindLog) findResumePoint() (observed int32) {
	for _, record := range l.outcomes {
		isCandidate := (record.failedTask != nil || record.timedOut) && record.observationNumber > l.progressAt
		if isCandidate && (observed == 0 || record.observationNumber < observed) {
			observed = record.observationNumber
		}
	}
	return observed
}

// explainRejection returns why a rewind would only end in runFailure again, or "".
func (l *rewindLog) explainRejection(runFailure *protocol.TaskFailureDetails, isUndone func(outcome) bool) string {
	const advice = "; restart the run"
	if cause := l.findRetainedCause(runFailure, isUndone); cause != nil {
		switch kind := l.lastProgress.kind; {
		case cause.outcomeNumber == 0:
			return fmt.Sprintf("the code failed with %.200q, which is no failure of a step that could run again",
				cause.failure.ErrorMessage) + advice
		case kind == unlockKind || kind == abortKind || kind == commitKind:
			return fmt.Sprintf("step %d, %s, failed before the end of a lock or transaction, which a rewind cannot take again",
				cause.step, cause.signature) + advice
		default:
			return fmt.Sprintf("step %d, %s, failed and the code went on to %s, so a rewind cannot repeat it",
				cause.step, cause.signature, l.lastProgress) + advice
		}
	}
	if !slices.ContainsFunc(l.outcomes, isUndone) {
		return "no failed step or timed-out wait ended the run, so a rewind has nothing to repeat" + advice
	}
	if step, found := l.findCompensatedStep(runFailure, isUndone); found {
		return fmt.Sprintf("step %d failed or timed out and the code went on to %s, whose failure the run's error does not wrap, "+
			"so a rewind would end in the same error", step, l.lastProgress) + advice
	}
	return ""
}

// findRetainedCause returns a failure that ended the run and would stay in its history, or nil. An
// error that was formatted into another, and not wrapped, is recognized by its message.
func (l *rewindLog) findRetainedCause(runFailure *protocol.TaskFailureDetails, isUndone func(outcome) bool) *Task {
	for _, task := range l.causes {
		if task.outcomeNumber == 0 || !isUndone(l.outcomes[task.outcomeNumber-1]) {
			return task
		}
	}
	explained := map[string]bool{} // the messages that need no retained failure as their source
	for _, record := range l.outcomes {
		if record.failedTask != nil && isUndone(record) {
			explained[record.failedTask.failure.ErrorMessage] = true
		}
	}
	for _, record := range l.outcomes {
		if record.failedTask == nil || record.observationNumber == 0 || explained[record.failedTask.failure.ErrorMessage] {
			continue
		}
		isPartOfCause := func(cause *Task) bool { return cause.failure.Quotes(record.failedTask.failure) }
		if runFailure.Quotes(record.failedTask.failure) && !slices.ContainsFunc(l.causes, isPartOfCause) {
			return record.failedTask
		}
		explained[record.failedTask.failure.ErrorMessage] = true
	}
	return nil
}

// findCompensatedStep detects a compensation whose own failure the code ignored: the last step directly followed
// a failure or a timeout, and runFailure does not derive from a failure that a rewind would repeat.
func (l *rewindLog) findCompensatedStep(
	runFailure *protocol.TaskFailureDetails, isUndone func(outcome) bool,
) (step int32, found bool) {
	if len(l.causes) > 0 {
		return 0, false
	}
	for _, record := range l.outcomes {
		hasFailed := record.failedTask != nil
		switch {
		case isUndone(record) && (record.timedOut || (hasFailed && runFailure.Quotes(record.failedTask.failure))):
			return 0, false
		case record.observationNumber > 0 && record.observationNumber == l.progressAt && (hasFailed || record.timedOut):
			step, found = record.step, true
		}
	}
	return step, found
}
