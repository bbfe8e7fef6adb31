package simulation

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// Every activity returns its input. This one fails if the shouldFail of its run's tree says so.
const fallibleActivity = "fallible"

func callActivity(x *replay.Execution, name, input string) *replay.Task {
	return x.CallActivity(&protocol.ScheduleTaskAction{Name: name, Input: protocol.Optional(input)}, replay.Call{})
}

// startChild sets KeepFinished, as the SDK does for a child with a fixed id.
func startChild(x *replay.Execution, id, name string, input ...any) *replay.Task {
	action := &protocol.CreateSubOrchestrationAction{
		InstanceId:   id,
		Name:         name,
		Input:        formatInput(input...),
		KeepFinished: true,
	}
	return x.StartChild(action, replay.Call{})
}

func completeWith(result string) completion {
	return &protocol.CompleteOrchestrationAction{
		OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED,
		Result:              protocol.Optional(result),
	}
}

func continueAsNew(input ...any) completion {
	return &protocol.CompleteOrchestrationAction{
		OrchestrationStatus: protocol.OrchestrationStatus_CONTINUED_AS_NEW,
		Result:              formatInput(input...),
	}
}

// failWith ends the execution with failure, the outcome of cause.
func failWith(x *replay.Execution, cause *replay.Task, failure *protocol.TaskFailureDetails) completion {
	x.SetFailureCauses([]*replay.Task{cause})
	return &protocol.CompleteOrchestrationAction{
		OrchestrationStatus: protocol.OrchestrationStatus_FAILED,
		FailureDetails:      failure,
	}
}

func newFailure(message string) *protocol.TaskFailureDetails {
	return &protocol.TaskFailureDetails{ErrorType: protocol.PlainFailure, ErrorMessage: message}
}
