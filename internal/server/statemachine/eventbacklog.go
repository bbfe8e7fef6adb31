package statemachine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// External events that arrive faster than a run reads them are stored outside its history, in one backlog per
// event name. Otherwise they would fill the history, and each continue-as-new would copy them all. The Go SDK
// reports the names for which it holds enough unread events (SaturatedEvents). Further events move from the head
// of the inbox to the backlog, and return in small refills.
//
// The events of one name are therefore, oldest first: unread in the history, in the backlog, in the inbox. The
// first event of an orchestration task lists the backlogs, so that the SDK waits for a refill before a later event
// can win a race against a backlogged one.

// maxBacklogs bounds the size of a run's record. Events of further names go to the history.
const maxBacklogs = 64

type eventBacklog struct {
	eventQueue
	name string
}

func openBacklog(run Ref, record *protocol.EventBacklog) *eventBacklog {
	owner := Ref{Hub: run.Hub, ID: run.ID + "\x00" + strconv.FormatUint(record.Id, 36)}
	return &eventBacklog{
		eventQueue: kv.OpenMailbox[protocol.HistoryEvent](kv.BacklogTable, owner, &record.Events),
		name:       record.Name,
	}
}

// findBacklog returns nil unless event is an external one whose name has a backlog.
func (run *runState) findBacklog(event *protocol.HistoryEvent) *eventBacklog {
	if external := event.GetEventRaised(); external != nil && len(run.backlogs) > 0 {
		name := strings.ToLower(external.Name)
		for _, backlog := range run.backlogs {
			if backlog.name == name {
				return backlog
			}
		}
	}
	return nil
}

// belongsInBacklog reports whether an event of the inbox belongs in a backlog.
func (run *runState) belongsInBacklog(event *protocol.HistoryEvent) bool {
	if run.findBacklog(event) != nil {
		return true
	}
	return len(run.SaturatedEvents) > 0 && len(run.backlogs) < maxBacklogs && event.GetEventRaised() != nil &&
		slices.Contains(run.SaturatedEvents, strings.ToLower(event.GetEventRaised().Name))
}

// moveToBacklogs moves a bounded number of events from the head of the inbox. The run must have no orchestration
// task in flight.
func (m *Machine) moveToBacklogs(run *runState) {
	if len(run.backlogs)+len(run.SaturatedEvents) == 0 {
		return
	}
	for left := (kv.Limit{Rows: taskEventLimit.Rows, Bytes: 4 * taskEventLimit.Bytes}); left.Rows > 0 && left.Bytes > 0 && run.inbox.Len() > 0; left.Rows-- {
		event, size := run.inbox.At(m.db, 0)
		if !run.belongsInBacklog(event) {
			return
		}
		backlog := run.findBacklog(event)
		if backlog == nil {
			backlog = m.createBacklog(run, strings.ToLower(event.GetEventRaised().Name))
		}
		backlog.Push(m.db, event)
		m.dropFromInbox(run, 1)
		left.Bytes -= size
	}
}

func (m *Machine) createBacklog(run *runState, name string) *eventBacklog {
	const firstNumber = 1 << 32 // leaves room for events that return to the front
	record := &protocol.EventBacklog{
		Name:   name,
		Id:     m.nextSeq(),
		Events: &protocol.SequenceRange{Head: firstNumber, Tail: firstNumber},
	}
	backlog := openBacklog(run.Ref, record)
	run.Backlogs, run.backlogs = append(run.Backlogs, record), append(run.backlogs, backlog)
	return backlog
}

func (run *runState) needsRefill() bool {
	return slices.ContainsFunc(
		run.backlogs,
		func(backlog *eventBacklog) bool { return !slices.Contains(run.SaturatedEvents, backlog.name) },
	)
}

// refillFromBacklogs adds the first events of each unsaturated backlog to a, up to limit.
func (m *Machine) refillFromBacklogs(run *runState, a *Assignment, limit kv.Limit) {
	if len(run.backlogs) == 0 {
		return
	}
	started := new(protocol.OrchestratorStartedEvent)
	a.events[0].Event = &protocol.HistoryEvent_OrchestratorStarted{OrchestratorStarted: started}
	a.refills = make([]int, len(run.backlogs))
	for index, backlog := range run.backlogs {
		started.BackloggedEvents = append(started.BackloggedEvents, backlog.name)
		if slices.Contains(run.SaturatedEvents, backlog.name) {
			continue
		}
		for bytes := 0; a.refills[index] < min(backlog.Len(), limit.Rows) && bytes < limit.Bytes; a.refills[index]++ {
			event, size := backlog.At(m.db, a.refills[index])
			refill := m.copyExternalEvent(event)
			refill.GetEventRaised().FromBacklog = true
			refill.GetEventRaised().MoreInBacklog = a.refills[index]+1 < backlog.Len()
			a.events, bytes = append(a.events, refill), bytes+size
		}
	}
}

func (m *Machine) consumeRefills(run *runState, a *Assignment) {
	for index, count := range slices.Backward(a.refills) {
		backlog := run.backlogs[index]
		if backlog.Drop(m.db, count); backlog.Len() == 0 {
			run.Backlogs = slices.Delete(run.Backlogs, index, index+1)
			run.backlogs = slices.Delete(run.backlogs, index, index+1)
		}
	}
}

// copyExternalEvent returns an external event as it was before a backlog marked it.
func (m *Machine) copyExternalEvent(event *protocol.HistoryEvent) *protocol.HistoryEvent {
	external := event.GetEventRaised()
	copied := m.newEvent(
		newEventRaised(
			&protocol.EventRaisedEvent{Name: external.Name, Input: external.Input, UntypedInput: external.UntypedInput},
		),
	)
	if event.Timestamp.IsValid() && event.Timestamp.Seconds > 0 { // the JavaScript SDK sends the Unix epoch
		copied.Timestamp = event.Timestamp
	}
	return copied
}

// returnEvents requeues events that were delivered but not read, before all pending events.
func (m *Machine) returnEvents(run *runState, events []*protocol.HistoryEvent) {
	if len(events) == 0 {
		return
	}
	// Only backlogs order events by their arrival, and refills come before the inbox.
	// So once one name has needed a backlog, the events of all names return to theirs.
	usesBacklogs := len(run.backlogs) > 0 || slices.ContainsFunc(events, func(event *protocol.HistoryEvent) bool {
		return event.GetEventRaised().GetFromBacklog()
	})
	byBacklog := map[*eventBacklog][]*protocol.HistoryEvent{} // nil stands for the inbox
	for _, event := range events {
		if external := event.GetEventRaised(); external != nil {
			event = m.copyExternalEvent(event)
			if usesBacklogs && len(run.backlogs) < maxBacklogs && run.findBacklog(event) == nil {
				m.createBacklog(run, strings.ToLower(external.Name))
			}
		}
		backlog := run.findBacklog(event)
		byBacklog[backlog] = append(byBacklog[backlog], event)
	}
	run.inbox.PushFront(m.db, byBacklog[nil])
	for _, backlog := range run.backlogs {
		backlog.PushFront(m.db, byBacklog[backlog])
	}
}

// dropPendingEvents empties the inbox and the backlogs.
func (m *Machine) dropPendingEvents(run *runState) {
	run.inbox.Drop(m.db, run.inbox.Len())
	for _, backlog := range run.backlogs {
		backlog.Drop(m.db, backlog.Len())
	}
	run.Backlogs, run.backlogs = nil, nil
}
