package fuzz_test

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

// newSubscribeCall subscribes to every kind of task.
func newSubscribeCall(sticky bool) protocol.Call {
	return &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{Sticky: sticky}}
}

func newStartCall(id string, input protocol.Payload) protocol.Call {
	return &protocol.Request_Start{Start: &protocol.CreateInstanceRequest{InstanceId: id, Name: "f", Input: input}}
}

func newSignalCall(id string) protocol.Call {
	return &protocol.Request_Signal{Signal: &protocol.SignalEntityRequest{InstanceId: id, Name: "f"}}
}

func newOrchestrationResult(token string, actions ...protocol.ActionBody) protocol.Call {
	result := &protocol.OrchestratorResponse{CompletionToken: token}
	for i, action := range actions {
		result.Actions = append(result.Actions, &protocol.OrchestratorAction{Id: int32(i), Action: action})
	}
	return &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: result}
}

func newFilteredSubscribeCall(filters *protocol.WorkItemFilters) protocol.Call {
	return &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{Sticky: true, WorkItemFilters: filters}}
}

var (
	scheduleAction = &protocol.OrchestratorAction_ScheduleTask{ScheduleTask: &protocol.ScheduleTaskAction{Name: "f"}}
	completeAction = &protocol.OrchestratorAction_CompleteOrchestration{
		CompleteOrchestration: &protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED,
		},
	}
)
