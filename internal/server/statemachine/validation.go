package statemachine

import (
	"cmp"
	"fmt"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// validateResponse checks all actions before any is applied. An error fails the run, because a redelivery would
// produce the same response indefinitely.
func (m *Machine) validateResponse(
	run *runState,
	a *Assignment,
	r *protocol.OrchestratorResponse,
	completeAction *protocol.CompleteOrchestrationAction,
) error {
	limits := m.config.Limits
	if err := limits.CheckPayload("custom status", r.CustomStatus); err != nil {
		return err
	}
	for _, action := range r.Actions {
		if err := m.checkAction(action); err != nil {
			return err
		}
	}
	if completeAction != nil {
		return nil
	}
	historyBytes := int(run.HistoryBytes) + (&protocol.HistoryChunk{Events: a.events}).SizeVT() + r.SizeVT()
	if err := protocol.CheckBytes("the history", historyBytes, limits.HistoryBytes); err != nil {
		return fmt.Errorf("%w; continue as new, or move work into child orchestrations", err)
	}
	return nil
}

// checkAction does not check the ids of children and called entities. An invalid id fails only that call, which
// the orchestration can handle.
func (m *Machine) checkAction(action *protocol.OrchestratorAction) error {
	limits := m.config.Limits
	switch a := action.Action.(type) {
	case *protocol.OrchestratorAction_ScheduleTask:
		task := a.ScheduleTask
		return cmp.Or(
			protocol.CheckShortName("activity name", task.Name),
			protocol.CheckVersion(task.Version),
			limits.CheckPayload("activity input", task.Input),
			protocol.CheckTags(task.Tags, limits.PayloadBytes),
			task.Limit.Check(),
		)
	case *protocol.OrchestratorAction_CreateSubOrchestration:
		child := a.CreateSubOrchestration
		return cmp.Or(
			limits.CheckPayload("orchestration input", child.Input),
			protocol.CheckTags(child.Tags, protocol.MaxTagBytes),
		)
	case *protocol.OrchestratorAction_CreateTimer:
		return protocol.CheckTime(a.CreateTimer.FireAt)
	case *protocol.OrchestratorAction_SendEvent:
		return cmp.Or(
			limits.CheckInstanceID(a.SendEvent.Instance.GetInstanceId()),
			m.checkEvent(a.SendEvent.Name, a.SendEvent.Data),
		)
	case *protocol.OrchestratorAction_SendEntityMessage:
		return m.checkEntityMessage(a.SendEntityMessage)
	case *protocol.OrchestratorAction_CompleteOrchestration:
		return m.checkCompleteAction(a.CompleteOrchestration)
	default:
		return protocol.ErrUnknownAction
	}
}

func (m *Machine) checkEntityMessage(action *protocol.SendEntityMessageAction) error {
	limits := m.config.Limits
	switch message := action.Message.(type) {
	case *protocol.SendEntityMessageAction_EntityOperationSignaled:
		signal := message.EntityOperationSignaled
		_, err := limits.NormalizeEntityID(signal.TargetInstanceId.GetValue())
		return cmp.Or(err, limits.CheckOperation(signal.Operation, signal.Input, signal.ScheduledTime))
	case *protocol.SendEntityMessageAction_EntityOperationCalled:
		call := message.EntityOperationCalled
		return limits.CheckOperation(call.Operation, call.Input, call.ScheduledTime)
	case *protocol.SendEntityMessageAction_EntityLockRequested:
		_, err := sortLockSet(limits, message.EntityLockRequested.LockSet)
		return err
	case *protocol.SendEntityMessageAction_EntityUnlockSent:
		return nil
	default:
		return protocol.ErrUnknownAction
	}
}

func (m *Machine) checkCompleteAction(completeAction *protocol.CompleteOrchestrationAction) error {
	limits := m.config.Limits
	if s := completeAction.OrchestrationStatus; !s.IsTerminal() && s != protocol.OrchestrationStatus_CONTINUED_AS_NEW {
		return fmt.Errorf("the worker ended the run with the status %s, which is not a terminal status", s)
	}
	for _, event := range completeAction.CarryoverEvents {
		if err := limits.CheckPayload("event data", event.GetEventRaised().GetInput()); err != nil {
			return err
		}
	}
	return cmp.Or(
		limits.CheckPayload("orchestration output", completeAction.Result),
		protocol.CheckVersion(completeAction.NewVersion),
	)
}
