package statemachine

import (
	"maps"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// applyAction applies a validated action and returns the event that confirms it. It returns nil for the action
// that completes the execution.
func (m *Machine) applyAction(run *runState, action *protocol.OrchestratorAction) protocol.EventBody {
	switch a := action.Action.(type) {
	case *protocol.OrchestratorAction_ScheduleTask:
		return m.scheduleActivity(run, action.Id, a.ScheduleTask)
	case *protocol.OrchestratorAction_CreateTimer:
		return m.createTimer(run, action.Id, a.CreateTimer)
	case *protocol.OrchestratorAction_CreateSubOrchestration:
		return m.startChild(run, action.Id, a.CreateSubOrchestration)
	case *protocol.OrchestratorAction_SendEvent:
		return m.sendEvent(run, a.SendEvent)
	case *protocol.OrchestratorAction_SendEntityMessage:
		return m.sendEntityMessage(run, a.SendEntityMessage)
	default:
		return nil
	}
}

func (m *Machine) createTimer(run *runState, id int32, a *protocol.CreateTimerAction) protocol.EventBody {
	m.scheduleTimerEvent(run, id, a.FireAt)
	return &protocol.HistoryEvent_TimerCreated{
		TimerCreated: &protocol.TimerCreatedEvent{FireAt: a.FireAt, RetriedStep: a.RetriedStep},
	}
}

func (m *Machine) scheduleTimerEvent(run *runState, id int32, at *timestamppb.Timestamp) {
	fired := &protocol.HistoryEvent_TimerFired{TimerFired: &protocol.TimerFiredEvent{TimerId: id, FireAt: at}}
	m.routeMessageAt(at, m.newDelivery(run.Ref.Hub, run.getAddress(), fired))
}

func (m *Machine) startChild(run *runState, id int32, a *protocol.CreateSubOrchestrationAction) protocol.EventBody {
	created := &protocol.SubOrchestrationInstanceCreatedEvent{
		InstanceId:         a.InstanceId,
		Name:               a.Name,
		Version:            a.Version,
		Input:              a.Input,
		ParentTraceContext: a.ParentTraceContext,
		Tags:               a.Tags,
		KeepFinished:       a.KeepFinished,
	}
	start := run.buildChildStart(id, created)
	start.StartedEvent.ParentInstance.LastAttempt = a.LastAttempt
	start.StartedEvent.ParentInstance.HasRetryPolicy = a.HasRetryPolicy
	m.sendMessage(Ref{Hub: run.Ref.Hub, ID: a.InstanceId}, &protocol.Message_Start{Start: start})
	run.Childless = false
	return &protocol.HistoryEvent_SubOrchestrationInstanceCreated{SubOrchestrationInstanceCreated: created}
}

func (run *runState) buildChildStart(id int32, child *protocol.SubOrchestrationInstanceCreatedEvent) *protocol.Start {
	tags := child.Tags
	if len(run.Tags) > 0 {
		tags = maps.Clone(run.Tags)
		maps.Copy(tags, child.Tags)
	}
	startedEvent := &protocol.ExecutionStartedEvent{
		Name:               child.Name,
		Version:            child.Version,
		Input:              child.Input,
		ParentTraceContext: child.ParentTraceContext,
		Tags:               tags,
		ParentInstance: &protocol.ParentInstanceInfo{
			TaskScheduledId: id,
			Name:            protocol.Optional(run.Name),
			Version:         protocol.Optional(run.Version),
			OrchestrationInstance: &protocol.OrchestrationInstance{
				InstanceId:  run.Ref.ID,
				ExecutionId: protocol.Optional(run.GetExecutionAddress()),
			},
			RepeatedExecution: run.RepeatedExecution,
		},
	}
	return &protocol.Start{
		StartedEvent: startedEvent,
		KeepFinished: child.KeepFinished,
		Ancestors:    run.listChildAncestors(),
	}
}

func (m *Machine) sendEvent(run *runState, a *protocol.SendEventAction) protocol.EventBody {
	target := a.Instance.InstanceId
	m.deliverEvent(
		run.Ref.Hub,
		&protocol.Address{Instance: target},
		newEventRaised(&protocol.EventRaisedEvent{Name: a.Name, Input: a.Data}),
	)
	return &protocol.HistoryEvent_EventSent{
		EventSent: &protocol.EventSentEvent{InstanceId: target, Name: a.Name, Input: a.Data},
	}
}

// sendEntityMessage takes the sender from run, because the Python and .NET SDKs omit it.
func (m *Machine) sendEntityMessage(run *runState, a *protocol.SendEntityMessageAction) protocol.EventBody {
	switch message := a.Message.(type) {
	case *protocol.SendEntityMessageAction_EntityOperationSignaled:
		signal := message.EntityOperationSignaled
		op := &protocol.Operation{
			RequestId: signal.RequestId,
			Name:      signal.Operation,
			Input:     signal.Input,
			Trace:     signal.ParentTraceContext,
		}
		if !m.isFuture(signal.ScheduledTime) { // a scheduled signal must not bypass the queue as the lock holder's
			op.Sender = run.getAddress()
		}
		kv.Must(m.sendOperation(Ref{Hub: run.Ref.Hub, ID: signal.TargetInstanceId.Value}, signal.ScheduledTime, op))
		return &protocol.HistoryEvent_EntityOperationSignaled{EntityOperationSignaled: signal}

	case *protocol.SendEntityMessageAction_EntityOperationCalled:
		call := message.EntityOperationCalled
		op := &protocol.Operation{
			RequestId: call.RequestId,
			Name:      call.Operation,
			Input:     call.Input,
			Trace:     call.ParentTraceContext,
		}
		op.Sender, op.ExpectsReply = run.getAddress(), true
		target := Ref{Hub: run.Ref.Hub, ID: call.TargetInstanceId.GetValue()}
		var err error
		if strings.HasPrefix(run.Name, protocol.BuiltInPrefix) { // a built-in orchestration relays a client's call
			err = m.checkHandled(target, op)
		}
		if err == nil {
			err = m.sendOperation(target, call.ScheduledTime, op)
		}
		if err != nil {
			m.sendOperationResult(target, op, protocol.NewFailureResult(protocol.NewInvalidFailure(err)))
		}
		return &protocol.HistoryEvent_EntityOperationCalled{EntityOperationCalled: &protocol.EntityOperationCalledEvent{
			RequestId: call.RequestId, Operation: call.Operation, Input: call.Input,
			ScheduledTime: call.ScheduledTime, TargetInstanceId: call.TargetInstanceId,
		}}

	case *protocol.SendEntityMessageAction_EntityLockRequested:
		m.openCriticalSection(run, message.EntityLockRequested)
		return &protocol.HistoryEvent_EntityLockRequested{EntityLockRequested: message.EntityLockRequested}

	default:
		unlock := a.GetEntityUnlockSent()
		m.applyUnlock(run, unlock)
		return &protocol.HistoryEvent_EntityUnlockSent{EntityUnlockSent: unlock}
	}
}
