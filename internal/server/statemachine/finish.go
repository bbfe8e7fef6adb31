package statemachine

import (
	"cmp"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// finishRun is the only function that gives a run a terminal status. It appends events, those of the last
// orchestration task, and the completed event.
func (m *Machine) finishRun(
	run *runState,
	events []*protocol.HistoryEvent,
	actionID int32,
	outcome *protocol.ExecutionCompletedEvent,
) {
	failed := outcome.OrchestrationStatus == protocol.OrchestrationStatus_FAILED
	if failed && outcome.FailureDetails == nil {
		outcome.FailureDetails = &protocol.TaskFailureDetails{
			ErrorType:    protocol.PlainFailure,
			ErrorMessage: "orchestration failed with no failure details",
		}
	}
	completedEvent := m.newEvent(&protocol.HistoryEvent_ExecutionCompleted{ExecutionCompleted: outcome})
	completedEvent.EventId = actionID
	m.appendHistory(run, append(events, completedEvent))

	m.cancelOrchestrationTask(run)
	m.closeCriticalSections(run)
	if !failed { // a rewind or the next attempt needs them
		m.dropPendingEvents(run)
	}
	run.Status, run.CompletedEvent = outcome.OrchestrationStatus, outcome
	run.Suspension, run.Stalled, run.AwaitedEvents, run.sticky = nil, "", nil, stickyWorker{}
	run.SaturatedEvents, run.StalledActivity = nil, nil
	m.publishStatusChange(run)
	m.incrementCounter(run.Ref.Hub, getEndCounter(run.Status), 1)

	if run.Parent == nil {
		return
	}
	var failure *protocol.TaskFailureDetails
	if run.Status != protocol.OrchestrationStatus_COMPLETED {
		failure = cmp.Or(outcome.FailureDetails, &protocol.TaskFailureDetails{
			ErrorType:      protocol.TerminatedFailure,
			ErrorMessage:   "the child orchestration " + run.Ref.ID + " was terminated",
			IsNonRetriable: true,
		})
	}
	m.reportToParent(run.Ref.Hub, run.Parent, outcome.Result, failure)
}

// failRun fails a run whose orchestration task cannot be applied.
func (m *Machine) failRun(run *runState, delivered []*protocol.HistoryEvent, cause error) {
	m.finishRun(run, slices.Clip(delivered), noActionID, &protocol.ExecutionCompletedEvent{
		OrchestrationStatus: protocol.OrchestrationStatus_FAILED, FailureDetails: protocol.NewInvalidFailure(cause),
	})
}

func (m *Machine) reportToParent(
	hub string,
	parent *protocol.ParentInstanceInfo,
	result protocol.Payload,
	failure *protocol.TaskFailureDetails,
) {
	to := &protocol.Address{
		Instance:  parent.OrchestrationInstance.InstanceId,
		Execution: parent.OrchestrationInstance.ExecutionId.GetValue(),
	}
	if failure != nil {
		m.deliverEvent(hub, to, &protocol.HistoryEvent_SubOrchestrationInstanceFailed{
			SubOrchestrationInstanceFailed: &protocol.SubOrchestrationInstanceFailedEvent{
				TaskScheduledId: parent.TaskScheduledId,
				FailureDetails:  failure,
			},
		})
		return
	}
	m.deliverEvent(hub, to, &protocol.HistoryEvent_SubOrchestrationInstanceCompleted{
		SubOrchestrationInstanceCompleted: &protocol.SubOrchestrationInstanceCompletedEvent{
			TaskScheduledId: parent.TaskScheduledId,
			Result:          result,
		},
	})
}

// continueAsNew starts the next execution. Its inbox holds the events that were delivered but not read, followed
// by the undelivered events, which keep their records.
func (m *Machine) continueAsNew(
	run *runState,
	actions []*protocol.OrchestratorAction,
	completeAction *protocol.CompleteOrchestrationAction,
) {
	carried := slices.Clone(completeAction.CarryoverEvents)
	var confirmations []*protocol.HistoryEvent
	for _, action := range actions {
		if toSelf := action.GetSendEvent(); toSelf.GetInstance().
			GetInstanceId() ==
			run.Ref.ID { // the .NET SDK carries events over this way
			carried = append(
				carried,
				m.newEvent(newEventRaised(&protocol.EventRaisedEvent{Name: toSelf.Name, Input: toSelf.Data})),
			)
		} else {
			confirmations = append(confirmations, &protocol.HistoryEvent{Event: m.applyAction(run, action)})
		}
	}
	m.closeCriticalSections(run)
	m.archiveChildren(run, confirmations)
	m.dropHistory(run)
	run.AwaitedEvents, run.SaturatedEvents, run.RepeatedExecution = nil, nil, ""
	run.AwaitedChildren = nil
	run.Lineage = run.copyLineage()
	run.Lineage.ExecutionIndex++

	m.openExecution(run, &protocol.ExecutionStartedEvent{
		Name:               run.Name,
		Version:            cmp.Or(completeAction.NewVersion, protocol.Optional(run.Version)),
		Input:              completeAction.Result,
		ParentInstance:     run.Parent,
		ParentTraceContext: run.ParentTrace,
		Tags:               run.Tags,
	}, carried)
}
