package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// If a run is blocked on a single activity and its sticky worker also receives that activity, the worker may
// execute the next orchestration task speculatively and send it with the result. That saves one round trip per
// step. The speculative task is accepted if no other orchestration task was recorded in between; otherwise only
// the activity result is used. Events that arrived in between stay in the inbox, as if they had arrived just after
// the result.

// findSpeculatingRun returns the run of an activity task if its worker may speculate, and otherwise nil.
func (m *Machine) findSpeculatingRun(task *protocol.Task) *runState {
	if task.Timeout != nil ||
		!m.Owns(task.Target) { // a slow orchestration task must not count against the activity's timeout
		return nil
	}
	run := m.getRun(Ref{Hub: task.Hub, ID: task.Target})
	if run == nil || !run.sticky.awaitsSingleStep || run.speculationFailed ||
		run.GetExecutionAddress() != task.Execution ||
		run.Status != protocol.OrchestrationStatus_RUNNING {
		return nil
	}
	return run
}

func (m *Machine) offerSpeculation(a *Assignment) *protocol.SpeculationOffer {
	run := m.findSpeculatingRun(a.Task)
	if run == nil || run.sticky.id != a.Assignee.ID || run.inbox.Len() > 0 || run.Task != 0 {
		return nil
	}
	a.previousTaskToken = run.sticky.token
	return &protocol.SpeculationOffer{PreviousTaskToken: a.previousTaskToken, Trace: run.Trace}
}

// acceptSpeculation records the orchestration task that came with an activity result, and reports whether it was
// still valid.
func (m *Machine) acceptSpeculation(
	a *Assignment,
	result protocol.EventBody,
	speculative *protocol.SpeculativeResult,
) (taken bool) {
	if speculative.GetResponse() == nil || a.previousTaskToken == "" || !m.Owns(a.Task.Target) {
		return false
	}
	run := m.findSpeculatingRun(a.Task)
	if run == nil || run.sticky.token != a.previousTaskToken || speculative.Clock < run.Clock ||
		speculative.Clock > m.now.UnixNano() {
		// Each failed speculation costs a full replay, which is expensive for a long history.
		if run = m.getRun(Ref{Hub: a.Task.Hub, ID: a.Task.Target}); run != nil {
			run.speculationFailed = true
		}
		return false
	}
	startedEvent := &protocol.HistoryEvent{
		EventId:   noActionID,
		Timestamp: records.ToTimestamp(speculative.Clock),
		Event:     orchestratorStarted,
	}
	a.events = []*protocol.HistoryEvent{startedEvent, m.newEvent(result)}
	m.cancelOrchestrationTask(run)
	m.beginRecordingTask(run, a)
	m.recordOrchestrationTask(run, a, speculative.Response)
	return true
}
