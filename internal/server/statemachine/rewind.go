package statemachine

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

func init() {
	handlers.Register(handleRewind)
}

func handleRewind(c command, call *protocol.Request_Rewind) (protocol.ReplyBody, error) {
	return c.controlRun(call.Rewind, c.rewindRun)
}

// isRewound reports whether the run was rewound and has recorded no orchestration task since.
func (run *runState) isRewound() bool { return run.FirstExecution != "" && !run.ResumedAfterRewind }

// rewindRun removes the failures from the history of a failed run, so that the worker schedules those steps again.
// The server edits the history because .NET and Java workers cannot. It changes nothing unless the run and all
// children that it would repeat can be rewound.
func (m *Machine) rewindRun(run *runState, r *protocol.RunControlRequest) error {
	if run.Status != protocol.OrchestrationStatus_FAILED {
		return newStatusError(run, "the precondition of a rewind is that the run has failed")
	}
	edit, err := m.planRewind(run, r.Permissive)
	if err == nil {
		err = m.checkChildRewinds(run, edit, r.Permissive)
	}
	if err != nil {
		return newStatusError(run, err.Error())
	}
	m.applyRewind(run, edit)
	return nil
}

// checkChildRewinds returns an error if a failed descendant that edit repeats cannot be rewound.
func (m *Machine) checkChildRewinds(parent *runState, edit *historyEdit, permissive bool) error {
	for index, event := range edit.events {
		created := event.GetSubOrchestrationInstanceCreated()
		if created == nil || edit.changes[index] != repeatStep {
			continue
		}
		reader := m.getReaderFor(created.InstanceId)
		child := reader.getRun(Ref{Hub: parent.Ref.Hub, ID: created.InstanceId})
		if child == nil || child.Status != protocol.OrchestrationStatus_FAILED ||
			!child.isStartedBy(parent.GetExecutionAddress()) {
			continue
		}
		childEdit, err := reader.planRewind(child, permissive)
		if err == nil {
			err = m.checkChildRewinds(child, childEdit, permissive)
		}
		if err != nil {
			return fmt.Errorf("its child %q cannot be rewound: %w", child.Ref.ID, err)
		}
	}
	return nil
}

func (m *Machine) applyRewind(run *runState, edit *historyEdit) {
	run.FirstExecution, run.Execution = run.GetExecutionAddress(), m.newExecutionID()
	run.Status, run.ResumedAfterRewind = protocol.OrchestrationStatus_RUNNING, false
	run.StartedEvent, run.CompletedEvent = nil, nil
	edit.events[1].GetExecutionStarted().OrchestrationInstance = run.getIdentity()
	m.db.Delete(kv.RewindPlanTable.Key(run.Ref))
	m.dropHistory(run)
	m.dropFromInbox(run, run.inbox.Len())

	var chunk, unread []*protocol.HistoryEvent
	for index, event := range edit.events {
		if event.GetOrchestratorStarted() != nil && len(chunk) > 0 {
			m.appendHistory(run, chunk)
			chunk = nil
		}
		switch change := edit.changes[index]; {
		case change == removeEvent:
		case change == repeatStep:
			if m.repeatStep(run, event) {
				chunk = append(chunk, event)
			}
		case change == resumeTimer:
			timer := event.GetTimerCreated()
			m.restartTimer(
				run,
				event,
				cmp.Or(timer.GetRestartedFireAt(), timer.GetFireAt()).AsTime().Sub(edit.failedAt),
			)
			chunk = append(chunk, event)
		case index >= edit.recordedCount:
			run.inbox.Push(m.db, event)
		case change == redeliverEvent:
			unread = append(unread, event)
		default:
			chunk = append(chunk, event)
		}
	}
	m.appendHistory(run, chunk)
	m.returnEvents(run, unread)
	m.scheduleOrchestrationTask(run)
}

// repeatStep restarts a child or a timer, and then reports that its confirmation stays in the history. The
// confirmation of an activity or an entity call is removed, so that the worker sends the action again.
func (m *Machine) repeatStep(run *runState, confirmation *protocol.HistoryEvent) (staysRecorded bool) {
	if child := confirmation.GetSubOrchestrationInstanceCreated(); child != nil {
		m.sendMessage(
			Ref{Hub: run.Ref.Hub, ID: child.InstanceId},
			&protocol.Message_Rewind{Rewind: run.buildChildStart(confirmation.EventId, child)},
		)
		return true
	}
	if timer := confirmation.GetTimerCreated(); timer != nil {
		m.restartTimer(run, confirmation, timer.FireAt.AsTime().Sub(confirmation.Timestamp.AsTime()))
		return true
	}
	return false
}

func (m *Machine) restartTimer(run *runState, confirmation *protocol.HistoryEvent, duration time.Duration) {
	fireAt := timestamppb.New(m.now.Add(max(duration, 0)))
	confirmation.GetTimerCreated().RestartedFireAt = fireAt
	m.scheduleTimerEvent(run, confirmation.EventId, fireAt)
}

// receiveRewind ensures that this child reports a result to its parent again.
func (m *Machine) receiveRewind(ref Ref, s *protocol.Start) {
	parent := s.StartedEvent.ParentInstance
	switch run := m.getRun(ref); {
	case run == nil || !run.isChildOf(parent) || run.Status == protocol.OrchestrationStatus_TERMINATED:
		m.receiveStart(ref, s)
	case run.Status == protocol.OrchestrationStatus_FAILED:
		parent.LastAttempt, parent.HasRetryPolicy = run.Parent.LastAttempt, run.Parent.HasRetryPolicy
		run.Parent = parent
		// The rewind of the parent has already validated the request.
		if err := m.rewindRun(run, &protocol.RunControlRequest{Permissive: true}); err != nil {
			m.reportToParent(ref.Hub, parent, nil, protocol.NewInvalidFailure(err))
		}
	default: // the child was rewound directly, and has not finished yet
	}
}
