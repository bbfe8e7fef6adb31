package statemachine

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

func init() {
	handlers.Register(handleRaise)
}

func handleRaise(c command, call *protocol.Request_Raise) (protocol.ReplyBody, error) {
	run, err := c.getTargetRun()
	if err != nil {
		return nil, err
	}
	return nil, c.raiseEvent(run, call.Raise)
}

// pushToInbox appends event to the inbox of run, and schedules an orchestration task.
func (m *Machine) pushToInbox(run *runState, event *protocol.HistoryEvent) {
	run.inbox.Push(m.db, event)
	m.cache.markDirty(run)
	m.scheduleOrchestrationTask(run)
}

// taskEventLimit limits the new events of an orchestration task. A task always has at least one.
var taskEventLimit = kv.Limit{Rows: 4096, Bytes: 1 << 20}

// getExternalEventLimit limits the external events of an orchestration task. The limit starts small, because an
// execution that reads one event and continues as new carries all other delivered events over.
func (m *Machine) getExternalEventLimit(run *runState) kv.Limit {
	return kv.Limit{
		Rows:  16 << min(run.ChunkCount, 8),
		Bytes: min(64<<10<<min(run.ChunkCount, 4), m.config.Limits.HistoryBytes/16+1),
	}
}

// collectTaskEvents appends the events of the next orchestration task to a.events, and records their sources in a.
func (m *Machine) collectTaskEvents(run *runState, a *Assignment) {
	if run.ChunkCount == 0 { // the started event comes before all others
		event, _ := run.inbox.At(m.db, 0)
		a.events, a.consumedCount = append(a.events, event), 1
	}
	externalLimit := m.getExternalEventLimit(run)
	m.refillFromBacklogs(run, a, externalLimit)
	for bytes := 0; a.consumedCount < run.inbox.Len(); a.consumedCount++ {
		event, size := run.inbox.At(m.db, a.consumedCount)
		if run.belongsInBacklog(event) {
			break
		}
		bytes += size
		full := a.consumedCount >= taskEventLimit.Rows || bytes > taskEventLimit.Bytes
		if event.GetEventRaised() != nil {
			full = full || externalLimit.Rows <= 0 || externalLimit.Bytes <= 0
			externalLimit.Rows--
			externalLimit.Bytes -= size
		}
		if a.consumedCount > 0 && full &&
			event.GetExecutionResumed() == nil { // a resume is delivered together with its suspend
			break
		}
		if !run.isStale(a.consumedCount, event) {
			a.events = append(a.events, event)
		}
	}
}

// isStale reports whether event, at index i of the inbox, was addressed to the previous execution.
func (run *runState) isStale(i int, event *protocol.HistoryEvent) bool {
	return uint64(i) < run.InheritedCount && event.GetEventRaised() == nil && event.GetExecutionStarted() == nil
}

func (m *Machine) dropFromInbox(run *runState, n int) {
	run.inbox.Drop(m.db, n)
	run.InheritedCount -= min(run.InheritedCount, uint64(n))
}

// deliverEvent sends an event to one execution.
func (m *Machine) deliverEvent(hub string, to *protocol.Address, body protocol.EventBody) {
	m.routeMessage(m.newDelivery(hub, to, body))
}

func (m *Machine) newDelivery(hub string, to *protocol.Address, body protocol.EventBody) *protocol.Message {
	delivery := &protocol.Delivery{Execution: to.Execution, Event: m.newEvent(body)}
	return &protocol.Message{Hub: hub, Target: to.Instance, Body: &protocol.Message_Delivery{Delivery: delivery}}
}

// receiveEvent drops a result for a finished execution: the next execution reuses the action ids, and would match
// the result to its own action.
func (m *Machine) receiveEvent(ref Ref, d *protocol.Delivery) {
	run := m.getRun(ref)
	switch {
	case run == nil:
	case d.Execution == "":
		if m.acceptsExternalEvents(run) {
			m.pushExternalEvent(run, d.Event)
		}
	case d.Execution != run.GetExecutionAddress():
	case !run.Status.IsTerminal(), run.Status == protocol.OrchestrationStatus_FAILED: // a rewind will need it
		m.pushToInbox(run, d.Event)
	}
}

// acceptsExternalEvents reports whether run, or its next attempt, can still read an external event.
func (m *Machine) acceptsExternalEvents(run *runState) bool {
	return !run.Status.IsTerminal() || m.awaitsNextAttempt(run)
}

func (m *Machine) raiseEvent(run *runState, r *protocol.RaiseEventRequest) error {
	if err := m.checkEvent(r.Name, r.Input); err != nil {
		return protocol.NewInvalidError(err)
	}
	switch {
	case m.acceptsExternalEvents(run):
		m.pushExternalEvent(
			run,
			m.newEvent(
				newEventRaised(&protocol.EventRaisedEvent{Name: r.Name, Input: r.Input, UntypedInput: !r.TypedInput}),
			),
		)
		return nil
	case r.Permissive:
		return nil
	default:
		return newStatusError(run, "a finished run takes no events")
	}
}

// pushExternalEvent gives the external events of a run distinct timestamps, because backlogged events are ordered
// by timestamp.
func (m *Machine) pushExternalEvent(run *runState, event *protocol.HistoryEvent) {
	run.LastRaised = max(m.now.UnixNano(), run.LastRaised+1)
	at := time.Unix(0, run.LastRaised)
	m.pushToInbox(run, &protocol.HistoryEvent{EventId: noActionID, Timestamp: timestamppb.New(at), Event: event.Event})
}

func (m *Machine) checkEvent(name string, input protocol.Payload) error {
	return cmp.Or(protocol.CheckShortName("event name", name), m.config.Limits.CheckPayload("event data", input))
}

func newEventRaised(event *protocol.EventRaisedEvent) protocol.EventBody {
	return &protocol.HistoryEvent_EventRaised{EventRaised: event}
}
