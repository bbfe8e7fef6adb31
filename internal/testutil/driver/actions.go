package driver

import (
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ScheduleActivity returns the action id, which schedules the activity name without input.
func ScheduleActivity(id int32, name string) *protocol.OrchestratorAction {
	return ScheduleActivityWith(id, &protocol.ScheduleTaskAction{Name: name})
}

// ScheduleActivityWith returns the action id with the body a.
func ScheduleActivityWith(id int32, a *protocol.ScheduleTaskAction) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{Id: id, Action: &protocol.OrchestratorAction_ScheduleTask{ScheduleTask: a}}
}

// CreateTimer returns the action id, which creates a timer that fires after delay.
func CreateTimer(id int32, delay time.Duration) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{
		Id: id,
		Action: &protocol.OrchestratorAction_CreateTimer{
			CreateTimer: &protocol.CreateTimerAction{FireAt: FromNow(delay)},
		},
	}
}

// StartChild returns the action id, which starts the orchestration "part" as the child run instance.
func StartChild(id int32, instance string) *protocol.OrchestratorAction {
	return StartChildWith(id, &protocol.CreateSubOrchestrationAction{InstanceId: instance, Name: "part"})
}

// StartChildWith returns the action id with the body a.
func StartChildWith(id int32, a *protocol.CreateSubOrchestrationAction) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{
		Id: id, Action: &protocol.OrchestratorAction_CreateSubOrchestration{CreateSubOrchestration: a},
	}
}

// SendEvent returns the action id, which raises the event name on the run to.
func SendEvent(id int32, to, name string) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{Id: id, Action: &protocol.OrchestratorAction_SendEvent{
		SendEvent: &protocol.SendEventAction{Instance: &protocol.OrchestrationInstance{InstanceId: to}, Name: name},
	}}
}

// FinishActionID is the id of the actions from [Finish] and [FinishWith]. Tests give other actions lower ids.
const FinishActionID = 9

// Finish returns the action that ends an execution with status.
func Finish(status protocol.OrchestrationStatus) *protocol.OrchestratorAction {
	return FinishWith(&protocol.CompleteOrchestrationAction{OrchestrationStatus: status})
}

// FinishWith returns the action that ends an execution as a specifies.
func FinishWith(a *protocol.CompleteOrchestrationAction) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{
		Id: FinishActionID, Action: &protocol.OrchestratorAction_CompleteOrchestration{CompleteOrchestration: a},
	}
}

// newEntityMessage wraps message in an action. Its callers omit the sender, as the Python and .NET SDKs do.
func newEntityMessage(id int32, message *protocol.SendEntityMessageAction) *protocol.OrchestratorAction {
	return &protocol.OrchestratorAction{
		Id: id, Action: &protocol.OrchestratorAction_SendEntityMessage{SendEntityMessage: message},
	}
}

// NewGUID derives a request id from an action id, so it repeats across executions, as an SDK's ids can.
func NewGUID(id int32) string { return uuid.UUID{byte(id)}.String() }

// SignalEntity returns the action id, which signals operation on entity.
func SignalEntity(id int32, entity, operation string) *protocol.OrchestratorAction {
	return newEntityMessage(id,
		&protocol.SendEntityMessageAction{Message: &protocol.SendEntityMessageAction_EntityOperationSignaled{
			EntityOperationSignaled: &protocol.EntityOperationSignaledEvent{
				RequestId:        NewGUID(id),
				Operation:        operation,
				TargetInstanceId: NewPayload(entity),
			},
		}})
}

// CallEntity returns the action id, which calls operation on entity.
func CallEntity(id int32, entity, operation string) *protocol.OrchestratorAction {
	return newEntityMessage(id,
		&protocol.SendEntityMessageAction{Message: &protocol.SendEntityMessageAction_EntityOperationCalled{
			EntityOperationCalled: &protocol.EntityOperationCalledEvent{
				RequestId:        NewGUID(id),
				Operation:        operation,
				TargetInstanceId: NewPayload(entity),
			},
		}})
}

// CriticalSectionID is the id that [Lock] and [Unlock] use.
const CriticalSectionID = "section"

// Lock returns an action that locks entityIDs. Its id is 0, so it must be the first action of its run.
func Lock(entityIDs ...string) *protocol.OrchestratorAction {
	return newEntityMessage(0,
		&protocol.SendEntityMessageAction{Message: &protocol.SendEntityMessageAction_EntityLockRequested{
			EntityLockRequested: &protocol.EntityLockRequestedEvent{
				CriticalSectionId: CriticalSectionID, LockSet: entityIDs,
			},
		}})
}

// Unlock returns the action id, which unlocks entity.
func Unlock(id int32, entity string) *protocol.OrchestratorAction {
	return newEntityMessage(id,
		&protocol.SendEntityMessageAction{Message: &protocol.SendEntityMessageAction_EntityUnlockSent{
			EntityUnlockSent: &protocol.EntityUnlockSentEvent{
				CriticalSectionId: CriticalSectionID, TargetInstanceId: NewPayload(entity),
			},
		}})
}

// NewSignalAction returns an entity operation's action that sends a signal.
func NewSignalAction(a *protocol.SendSignalAction) *protocol.OperationAction {
	return &protocol.OperationAction{Action: &protocol.OperationAction_SendSignal{SendSignal: a}}
}

// NewStartAction returns an entity operation's action that starts a run.
func NewStartAction(a *protocol.StartNewOrchestrationAction) *protocol.OperationAction {
	return &protocol.OperationAction{Action: &protocol.OperationAction_StartNewOrchestration{StartNewOrchestration: a}}
}
