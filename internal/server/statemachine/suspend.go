package statemachine

import "github.com/perdure-dev/perdure/internal/protocol"

func init() {
	handlers.Register(handleSuspend)
	handlers.Register(handleResume)
}

func handleSuspend(c command, call *protocol.Request_Suspend) (protocol.ReplyBody, error) {
	return c.controlRun(call.Suspend, c.suspendRun)
}

func handleResume(c command, call *protocol.Request_Resume) (protocol.ReplyBody, error) {
	return c.controlRun(call.Resume, c.resumeRun)
}

// A suspended run gets no orchestration tasks. Workers receive the suspension only afterwards, as a suspend event
// directly followed by its resume event, which every SDK replays correctly.

func (m *Machine) suspendRun(run *runState, r *protocol.RunControlRequest) error {
	if run.Status.IsTerminal() && !r.Permissive {
		return newStatusError(run, "a finished run cannot be suspended")
	}
	if run.Status.IsTerminal() || run.Status == protocol.OrchestrationStatus_SUSPENDED {
		return nil
	}
	m.cancelOrchestrationTask(run)
	run.Status = protocol.OrchestrationStatus_SUSPENDED
	run.Suspension = m.newEvent(
		&protocol.HistoryEvent_ExecutionSuspended{
			ExecutionSuspended: &protocol.ExecutionSuspendedEvent{Input: r.Reason},
		},
	)
	m.markUpdated(run)
	m.publishStatusChange(run)
	return nil
}

func (m *Machine) resumeRun(run *runState, r *protocol.RunControlRequest) error {
	if run.Status.IsTerminal() && !r.Permissive {
		return newStatusError(run, "a finished run cannot be resumed")
	}
	if run.Status != protocol.OrchestrationStatus_SUSPENDED {
		return nil
	}
	run.Status = protocol.OrchestrationStatus_RUNNING
	if run.ChunkCount == 0 {
		run.Status = protocol.OrchestrationStatus_PENDING
	}
	m.pushToInbox(run, run.Suspension)
	m.pushToInbox(
		run,
		m.newEvent(
			&protocol.HistoryEvent_ExecutionResumed{ExecutionResumed: &protocol.ExecutionResumedEvent{Input: r.Reason}},
		),
	)
	run.Suspension = nil
	m.markUpdated(run)
	return nil
}
