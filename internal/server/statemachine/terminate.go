package statemachine

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/protocol"
)

func init() {
	handlers.Register(handleTerminate)
	handlers.Register(handleForceTerminate)
}

func handleTerminate(c command, call *protocol.Request_Terminate) (protocol.ReplyBody, error) {
	run, err := c.getTargetRun()
	if err != nil {
		return nil, err
	}
	return nil, c.terminateOnRequest(run, call.Terminate)
}

func handleForceTerminate(c command, call *protocol.Request_ForceTerminateOne) (protocol.ReplyBody, error) {
	return c.forceTerminate(c.target.Hub, call.ForceTerminateOne)
}

// CheckBatch rejects a batch with more than protocol.MaxBatchIDs ids.
func CheckBatch(batch *protocol.InstanceBatch) error {
	if n := len(batch.GetInstanceIds()); n > protocol.MaxBatchIDs {
		return protocol.NewInvalidError(fmt.Errorf("the batch has %d ids; the limit is %d", n, protocol.MaxBatchIDs))
	}
	return nil
}

func (m *Machine) terminateOnRequest(run *runState, r *protocol.TerminateRequest) error {
	if err := m.config.Limits.CheckPayload("orchestration output", r.Output); err != nil {
		return protocol.NewInvalidError(err)
	}
	if r.Recursive { // also for a finished run, whose children may be live
		m.terminateChildren(run, r.Output)
	}
	m.terminateRun(run, &protocol.ExecutionTerminatedEvent{Input: r.Output, Recurse: r.Recursive})
	return nil
}

// terminateRun needs no worker, so it also terminates a run that no worker serves, and a concurrent
// continue-as-new cannot override it.
func (m *Machine) terminateRun(run *runState, terminatedEvent *protocol.ExecutionTerminatedEvent) {
	if run.Status.IsTerminal() {
		return
	}
	events := []*protocol.HistoryEvent{m.newTaskStartedEvent(run, true)}
	if run.ChunkCount == 0 {
		events = append(events, run.inbox.Pop(m.db))
	}
	if run.Suspension != nil {
		events = append(events, run.Suspension)
	}
	events = append(
		events,
		m.newEvent(&protocol.HistoryEvent_ExecutionTerminated{ExecutionTerminated: terminatedEvent}),
	)
	m.discardParked(run)
	m.finishRun(
		run,
		events,
		noActionID,
		&protocol.ExecutionCompletedEvent{
			OrchestrationStatus: protocol.OrchestrationStatus_TERMINATED,
			Result:              terminatedEvent.Input,
		},
	)
}

func (m *Machine) terminateChildren(run *runState, output protocol.Payload) {
	for _, child := range m.listChildren(run) {
		ref := Ref{Hub: run.Ref.Hub, ID: child.Instance}
		m.prefetchTarget(ref)
		m.sendMessage(
			ref,
			&protocol.Message_Termination{
				Termination: &protocol.Termination{ParentExecution: child.ParentExecution, Output: output},
			},
		)
	}
}

// receiveTermination also propagates through a finished child, whose own children may be running.
func (m *Machine) receiveTermination(ref Ref, t *protocol.Termination) {
	if run := m.getRun(ref); run != nil && run.isStartedBy(t.ParentExecution) {
		m.terminateChildren(run, t.Output)
		m.terminateRun(run, &protocol.ExecutionTerminatedEvent{Input: t.Output, Recurse: true})
	}
}

// forceTerminate skips lock holders, as the protocol specifies, although terminateRun would release their locks.
func (m *Machine) forceTerminate(hub string, r *protocol.RunControlRequest) (protocol.ReplyBody, error) {
	if err := m.config.Limits.CheckPayload("reason", r.Reason); err != nil {
		return nil, protocol.NewInvalidError(err)
	}
	skipped := new(protocol.SkipGracefulOrchestrationTerminationsResponse)
	run := m.getRun(Ref{Hub: hub, ID: r.InstanceId})
	if run != nil && !run.Status.IsTerminal() && len(run.Sections) == 0 {
		m.terminateRun(run, &protocol.ExecutionTerminatedEvent{Input: r.Reason})
	} else {
		skipped.UnterminatedInstanceIds = []string{r.InstanceId}
	}
	return &protocol.Reply_Skipped{Skipped: skipped}, nil
}
