package statemachine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Only the Go SDK reports which failures its code handled. For other histories that is inferred: a failure can be
// removed if the code took no later step other than the retries of other calls.

// classifiedFailure is what the history shows about one failure.
type classifiedFailure struct {
	index int
	// retried means that the same call was made again, or that a timer in the same orchestration task may be its
	// back-off.
	retried bool
}

// inferPlan marks the failures to repeat. runFailure is the error that the run ended with.
func (e *historyEdit) inferPlan(runFailure *protocol.TaskFailureDetails, permissive bool) error {
	failures, codeSteps := e.classifyFailures()
	resumesAt := e.findTaskStart(e.recordedCount - 1)
	repeatedMessages := map[string]bool{}
	var followed []int // the failures that a step of the code followed
	for _, failure := range failures {
		switch {
		case failure.retried:
		case len(codeSteps) > 0 && failure.index < codeSteps[len(codeSteps)-1]:
			followed = append(followed, failure.index)
		default:
			details, _ := e.events[failure.index].GetFailure()
			repeatedMessages[details.GetErrorMessage()] = true
			resumesAt = min(resumesAt, failure.index)
			e.markForRepeat(failure.index)
		}
	}

	var keptCause *protocol.TaskFailureDetails
	for _, index := range followed {
		details, _ := e.events[index].GetFailure()
		if !runFailure.Quotes(details) || repeatedMessages[details.GetErrorMessage()] {
			continue
		}
		// The later steps either handle the failure or belong to a concurrent branch. Microsoft's SDKs expect the second.
		next, _ := slices.BinarySearch(codeSteps, index)
		if permissive && e.mayBeUnrelated(index, codeSteps[next]) {
			resumesAt = min(resumesAt, index)
			e.markForRepeat(index)
		} else {
			keptCause = details
		}
	}
	switch {
	case slices.Contains(e.locked[resumesAt:e.recordedCount], true):
		return errResumesInsideLock
	case permissive:
		return nil
	case keptCause != nil:
		return fmt.Errorf(
			"the code took further steps after the failure %.200q, so a rewind cannot repeat that step; restart the run",
			keptCause.ErrorMessage,
		)
	case len(repeatedMessages) == 0:
		return errors.New("no failed step ended the run, so a rewind has nothing to repeat; restart the run")
	default:
		return nil
	}
}

// classifyFailures returns the recorded failures, and the indexes of the steps that are not part of a retry.
func (e *historyEdit) classifyFailures() (failures []*classifiedFailure, codeSteps []int) {
	unretried := map[callSignature][]*classifiedFailure{}
	var taskFailures []*classifiedFailure
	type backOff struct {
		failures []*classifiedFailure
		timers   []int
	}
	var tasks []*backOff
	for index, event := range e.events[:e.recordedCount] {
		_, failed := event.GetFailure()
		switch signature := getCallSignature(event); {
		case event.GetOrchestratorStarted() != nil:
			taskFailures = nil
		case failed && e.stepOf[index] >= 0:
			failure, failedCall := &classifiedFailure{index: index}, getCallSignature(e.events[e.stepOf[index]])
			failures, taskFailures = append(failures, failure), append(taskFailures, failure)
			unretried[failedCall] = append(unretried[failedCall], failure)
		case event.GetTimerCreated() != nil && len(taskFailures) > 0:
			if len(tasks) == 0 || tasks[len(tasks)-1].failures[0] != taskFailures[0] {
				tasks = append(tasks, &backOff{failures: taskFailures})
			}
			chunk := tasks[len(tasks)-1]
			chunk.timers = append(chunk.timers, index)
		case len(unretried[signature]) > 0:
			unretried[signature][0].retried = true
			unretried[signature] = unretried[signature][1:]
		case event.IsConfirmation() && event.GetEntityUnlockSent() == nil: // SDKs also unlock while an error propagates
			codeSteps = append(codeSteps, index)
		}
	}
	for _, chunk := range tasks {
		retriedCount := 0
		for _, failure := range chunk.failures {
			if failure.retried {
				retriedCount++
			}
		}
		if len(chunk.timers) > retriedCount { // the history does not link an extra timer to a failure
			for _, failure := range chunk.failures {
				failure.retried = true
			}
		}
		codeSteps = append(codeSteps, chunk.timers[min(len(chunk.timers), len(chunk.failures)):]...)
	}
	slices.Sort(codeSteps)
	return failures, codeSteps
}

// mayBeUnrelated reports whether the step at stepIndex is in a later orchestration task than the failure at
// failureIndex, with no external event or timer between them that could have caused it.
func (e *historyEdit) mayBeUnrelated(failureIndex, stepIndex int) bool {
	return e.findTaskStart(stepIndex) > failureIndex &&
		!slices.ContainsFunc(e.events[failureIndex:stepIndex], func(event *protocol.HistoryEvent) bool {
			return event.GetEventRaised() != nil || event.GetTimerFired() != nil
		})
}

// findTaskStart returns the index of the first event of the orchestration task that contains index.
func (e *historyEdit) findTaskStart(index int) int {
	for index > 0 && e.events[index].GetOrchestratorStarted() == nil {
		index--
	}
	return index
}

// callSignature is the same for all attempts of one call, and zero for an event that confirms no call.
type callSignature struct{ activity, child, entity, operation, input string }

func getCallSignature(event *protocol.HistoryEvent) callSignature {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_TaskScheduled:
		return callSignature{activity: e.TaskScheduled.Name, input: e.TaskScheduled.Input.GetValue()}
	case *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
		return callSignature{
			child: e.SubOrchestrationInstanceCreated.Name,
			input: e.SubOrchestrationInstanceCreated.Input.GetValue(),
		}
	case *protocol.HistoryEvent_EntityOperationCalled:
		call := e.EntityOperationCalled
		return callSignature{
			entity:    call.TargetInstanceId.GetValue(),
			operation: call.Operation,
			input:     call.Input.GetValue(),
		}
	default:
		return callSignature{}
	}
}
