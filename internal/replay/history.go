package replay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// RunTask applies the events of r, and returns the actions that the history does not confirm. An error is a
// replay mismatch or a panic. It stalls the run, and the execution must then be closed.
func (x *Execution) RunTask(r *protocol.OrchestratorRequest) (*protocol.OrchestratorResponse, error) {
	stored, err := protocol.DecodeHistory(r.History)
	if err != nil {
		return nil, fmt.Errorf("reading the history: %w", err)
	}
	x.supportsExtensions = r.SupportsExtensions
	x.replayingPast = true
	if err := cmp.Or(x.applyEvents(stored), x.applyEvents(r.PastEvents)); err != nil {
		return nil, err
	}
	if len(stored)+len(r.PastEvents) > 0 && !followsRewind(r) {
		if err := x.checkReplayedHistory(); err != nil {
			return nil, err
		}
	}
	x.replayingPast = false
	if err := x.applyEvents(r.NewEvents); err != nil {
		return nil, err
	}
	return x.buildResponse(), nil
}

// applyEvents stops at the first stall, and has no effect on an execution that has stalled.
func (x *Execution) applyEvents(events []*protocol.HistoryEvent) error {
	for index := 0; index < len(events) && x.stallErr == nil; index++ {
		x.stallErr = x.applyEvent(events[index])
	}
	if misuse := x.misuse.Load(); misuse != nil { // any other error is a consequence of it
		x.stallErr = *misuse
	}
	return x.stallErr
}

// followsRewind reports whether a rewind may have edited the history since the last orchestration task. Other
// servers have no flag for that, but send a task without new events.
func followsRewind(r *protocol.OrchestratorRequest) bool {
	return r.Rewound || (!r.SupportsExtensions && !slices.ContainsFunc(r.NewEvents, func(event *protocol.HistoryEvent) bool {
		return event.Event != nil && event.GetOrchestratorStarted() == nil
	}))
}

// checkReplayedHistory runs after the replay of the earlier orchestration tasks, which must have recorded every
// step and must not have ended the execution.
func (x *Execution) checkReplayedHistory() error {
	if err := x.steps.checkAllConfirmed(); err != nil {
		return err
	}
	if x.returned {
		return fmt.Errorf("replay mismatch after step %d: the code returns where the history goes on. %s",
			x.steps.lastID, mismatchAdvice)
	}
	return nil
}

func (x *Execution) buildResponse() *protocol.OrchestratorResponse {
	response := &protocol.OrchestratorResponse{
		InstanceId:         x.instanceID,
		CustomStatus:       x.customStatus,
		Actions:            x.steps.takeUnconfirmed(),
		SupportsExtensions: true,
		RejectedClaims:     x.events.newlyRejected,
	}
	x.events.newlyRejected = nil
	if x.completion == nil {
		response.AwaitedEvents = x.listAwaitedEvents()
		response.AwaitedChildren = x.listAwaitedChildren()
		response.SaturatedEvents = x.events.listSaturated()
		response.AwaitsSingleStep = len(x.tasksByStep) == 1 && len(x.tasksByRequestID) == 0 &&
			len(response.AwaitedEvents) == 0
		return response
	}
	// Computed only now, since this task may have contained more events after the program returned.
	switch status := x.completion.OrchestrationStatus; {
	case status == protocol.OrchestrationStatus_CONTINUED_AS_NEW:
		for _, unread := range x.events.listUnread() {
			x.completion.CarryoverEvents = append(x.completion.CarryoverEvents, unread.event)
		}
	case status == protocol.OrchestrationStatus_FAILED && x.supportsExtensions:
		x.completion.RewindPlan = x.planRewind()
	}
	response.Actions = append(response.Actions, &protocol.OrchestratorAction{
		Id:     x.steps.getNextID(),
		Action: &protocol.OrchestratorAction_CompleteOrchestration{CompleteOrchestration: x.completion},
	})
	return response
}

// HasEnded reports whether the execution has completed, and needs no further orchestration task.
func (x *Execution) HasEnded() bool { return x.completion != nil }

func (x *Execution) applyEvent(event *protocol.HistoryEvent) error {
	if done, isConfirmation := getConfirmedSignature(event); isConfirmation {
		task := x.tasksByStep[event.EventId]
		if created := event.GetTimerCreated(); created != nil && task != nil && task.timer != nil {
			task.timer.recordedAt = created.FireAt.AsTime()
			x.recordedTimers = append(x.recordedTimers, task)
		}
		return x.steps.confirmStep(event, done, x.completion != nil)
	}
	x.eventIndex++
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_OrchestratorStarted:
		if at := event.Timestamp.AsTime(); at.After(x.now) {
			x.now = at
		}
		x.events.applyTaskStarted(e.OrchestratorStarted)
		if err := x.checkRecordedTimers(); err != nil {
			return err
		}
	case *protocol.HistoryEvent_ExecutionStarted:
		if err := x.startProgram(e.ExecutionStarted); err != nil {
			return err
		}
	case *protocol.HistoryEvent_ExecutionTerminated:
		x.handleTermination(e.ExecutionTerminated)
	case *protocol.HistoryEvent_ExecutionSuspended:
		x.suspended = true
	case *protocol.HistoryEvent_ExecutionResumed:
		return x.applySuspendedEvents()
	default:
		if x.suspended {
			x.suspendedEvents = append(x.suspendedEvents, event)
		} else {
			x.deliverEvent(event)
		}
	}
	if x.runnable && x.completion == nil && !x.returned {
		x.runnable = false
		x.resume()
	}
	return x.stallErr
}

// applySuspendedEvents and handleTermination serve other servers. Perdure suspends and terminates without a worker.
func (x *Execution) applySuspendedEvents() error {
	deferred := x.suspendedEvents
	x.suspended, x.suspendedEvents = false, nil
	for _, event := range deferred {
		if err := x.applyEvent(event); err != nil {
			return err
		}
	}
	return nil
}

func (x *Execution) handleTermination(e *protocol.ExecutionTerminatedEvent) {
	if x.completion == nil || x.completion.OrchestrationStatus == protocol.OrchestrationStatus_CONTINUED_AS_NEW {
		x.completeExecution(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_TERMINATED,
			Result:              e.Input,
		})
	}
}

// deliverEvent ignores a result that no task awaits, such as a reply from an aborted transaction.
func (x *Execution) deliverEvent(event *protocol.HistoryEvent) {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_TaskCompleted:
		x.handleResult(popTask(x.tasksByStep, e.TaskCompleted.TaskScheduledId), e.TaskCompleted.Result, nil)
	case *protocol.HistoryEvent_TaskFailed:
		x.handleResult(
			popTask(x.tasksByStep, e.TaskFailed.TaskScheduledId), nil, ensureFailure(e.TaskFailed.FailureDetails),
		)
	case *protocol.HistoryEvent_SubOrchestrationInstanceCompleted:
		child := e.SubOrchestrationInstanceCompleted
		x.handleResult(popTask(x.tasksByStep, child.TaskScheduledId), child.Result, nil)
	case *protocol.HistoryEvent_SubOrchestrationInstanceFailed:
		child := e.SubOrchestrationInstanceFailed
		x.handleResult(popTask(x.tasksByStep, child.TaskScheduledId), nil, ensureFailure(child.FailureDetails))
	case *protocol.HistoryEvent_TimerFired:
		x.handleTimerFired(popTask(x.tasksByStep, e.TimerFired.TimerId), e.TimerFired.FireAt.AsTime())
	case *protocol.HistoryEvent_EntityOperationCompleted:
		x.handleResult(
			popTask(x.tasksByRequestID, e.EntityOperationCompleted.RequestId), e.EntityOperationCompleted.Output, nil,
		)
	case *protocol.HistoryEvent_EntityOperationFailed:
		x.handleResult(
			popTask(
				x.tasksByRequestID, e.EntityOperationFailed.RequestId,
			), nil, ensureFailure(e.EntityOperationFailed.FailureDetails),
		)
	case *protocol.HistoryEvent_EntityLockGranted:
		x.handleResult(popTask(x.tasksByRequestID, e.EntityLockGranted.CriticalSectionId), nil, nil)
	case *protocol.HistoryEvent_EventRaised:
		x.enqueueEvent(event)
	}
}

func popTask[K comparable](tasks map[K]*Task, key K) *Task {
	task := tasks[key]
	delete(tasks, key)
	return task
}

// putEntry allocates the map on first use, since most executions need few of their maps.
func putEntry[K comparable, V any](entries *map[K]V, key K, value V) {
	if *entries == nil {
		*entries = map[K]V{}
	}
	(*entries)[key] = value
}

func ensureFailure(failure *protocol.TaskFailureDetails) *protocol.TaskFailureDetails {
	if failure == nil {
		return &protocol.TaskFailureDetails{
			ErrorType:    protocol.PlainFailure,
			ErrorMessage: "the failure has no details",
		}
	}
	return failure
}
