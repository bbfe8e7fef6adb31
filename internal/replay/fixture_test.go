package replay_test

import (
	"fmt"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

type (
	event  = *protocol.HistoryEvent
	events = []*protocol.HistoryEvent
)

func newStartedEvent() event {
	return &protocol.HistoryEvent{
		Event: &protocol.HistoryEvent_ExecutionStarted{ExecutionStarted: &protocol.ExecutionStartedEvent{Name: "main"}},
	}
}

func newScheduledEvent(step int32, name string) event {
	return &protocol.HistoryEvent{
		EventId: step,
		Event:   &protocol.HistoryEvent_TaskScheduled{TaskScheduled: &protocol.TaskScheduledEvent{Name: name}},
	}
}

func newCompletedEvent(step int32) event {
	return &protocol.HistoryEvent{
		Event: &protocol.HistoryEvent_TaskCompleted{TaskCompleted: &protocol.TaskCompletedEvent{TaskScheduledId: step}},
	}
}

func newExecutionCompletedEvent(status protocol.OrchestrationStatus) event {
	return &protocol.HistoryEvent{
		Event: &protocol.HistoryEvent_ExecutionCompleted{
			ExecutionCompleted: &protocol.ExecutionCompletedEvent{OrchestrationStatus: status},
		},
	}
}

var (
	suspendedEvent  = &protocol.HistoryEvent{Event: &protocol.HistoryEvent_ExecutionSuspended{}}
	resumedEvent    = &protocol.HistoryEvent{Event: &protocol.HistoryEvent_ExecutionResumed{}}
	terminatedEvent = &protocol.HistoryEvent{
		Event: &protocol.HistoryEvent_ExecutionTerminated{ExecutionTerminated: new(protocol.ExecutionTerminatedEvent)},
	}
)

// findTwoStepProgram returns a program that calls the activities a and b sequentially.
func findTwoStepProgram(string, string) (replay.Program, error) {
	return func(x *replay.Execution, _ *protocol.ExecutionStartedEvent) *protocol.CompleteOrchestrationAction {
		for _, name := range []string{"a", "b"} {
			x.Await(x.CallActivity(&protocol.ScheduleTaskAction{Name: name}, replay.Call{}))
		}
		return &protocol.CompleteOrchestrationAction{OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED}
	}, nil
}

// summarizeResponse returns the error, or the response's actions in a short form such as "2:b".
func summarizeResponse(response *protocol.OrchestratorResponse, err error) string {
	if err != nil {
		return err.Error()
	}
	if response.RequiresHistory {
		return "requires history"
	}
	var parts []string
	for _, action := range response.Actions {
		if end := action.GetCompleteOrchestration(); end != nil {
			parts = append(parts, end.OrchestrationStatus.String())
		} else {
			parts = append(parts, fmt.Sprint(action.Id, ":", action.GetScheduleTask().GetName()))
		}
	}
	return strings.Join(parts, " ")
}
