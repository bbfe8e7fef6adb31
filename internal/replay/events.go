package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// An event name is saturated at this count or size of unread events. The server then keeps further ones in its
// backlog.
const (
	saturationCount = 8
	saturationBytes = 64 << 10
)

// externalEvents holds the events that have been delivered and not read. All names are in lower case.
type externalEvents struct {
	unread     map[string]*unreadEvents
	saturated  map[string]bool
	backlogged map[string]bool // the server holds further events of the name
	claimCount int32
	// rejected holds the claim numbers of the events for which the code received a decoding error. newlyRejected
	// holds those of the current orchestration task.
	rejected      map[int32]bool
	newlyRejected []int32
}

type unreadEvents struct {
	queue []raisedEvent
	bytes int
}

type raisedEvent struct {
	arrival
	event *protocol.HistoryEvent
}

// AwaitEvent returns a task for the next external event with this name. The task claims an event only when it is
// read or wins an Await, so a task that loses a race does not consume a later event.
func (x *Execution) AwaitEvent(name string) *Task {
	return &Task{eventName: strings.ToLower(name), signature: signature{kind: receivedEventKind, name: name}}
}

// Raise sends an event to another run.
func (x *Execution) Raise(instanceID, name string, data protocol.Payload, call Call) {
	action := &protocol.SendEventAction{
		Instance: &protocol.OrchestrationInstance{InstanceId: instanceID},
		Name:     name,
		Data:     data,
	}
	actionSignature := signature{kind: sendEventKind, name: name, target: instanceID}
	x.recordProgress(actionSignature)
	x.steps.addStep(&protocol.OrchestratorAction_SendEvent{SendEvent: action}, actionSignature, &call)
}

func (x *Execution) enqueueEvent(event *protocol.HistoryEvent) {
	raised := event.GetEventRaised()
	name := strings.ToLower(raised.Name)
	unread := x.events.unread[name]
	if unread == nil {
		unread = new(unreadEvents)
		putEntry(&x.events.unread, name, unread)
	}
	arrived := arrival{
		eventIndex:  x.eventIndex,
		unixNanos:   event.Timestamp.AsTime().UnixNano(),
		fromBacklog: raised.FromBacklog,
	}
	unread.queue = append(unread.queue, raisedEvent{arrival: arrived, event: event})
	unread.bytes += len(raised.Input.GetValue())
	x.events.updateSaturation(name, unread)
	if !raised.MoreInBacklog {
		delete(x.events.backlogged, name)
	}
	x.runnable = x.runnable || slices.ContainsFunc(x.awaitedTasks, func(task *Task) bool {
		return task.eventName == name
	})
}

// applyTaskStarted applies what the server recorded in the first event of an orchestration task.
func (e *externalEvents) applyTaskStarted(started *protocol.OrchestratorStartedEvent) {
	for _, name := range started.GetBackloggedEvents() {
		putEntry(&e.backlogged, name, true)
	}
	for _, claim := range started.GetRejectedClaims() {
		putEntry(&e.rejected, claim, true)
	}
}

func (e *externalEvents) updateSaturation(name string, unread *unreadEvents) {
	if len(unread.queue) >= saturationCount || unread.bytes >= saturationBytes {
		putEntry(&e.saturated, name, true)
	} else {
		delete(e.saturated, name)
	}
}

func (e *externalEvents) listSaturated() []string {
	if len(e.saturated) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(e.saturated))
}

func (e *externalEvents) peekArrival(name string) (first arrival, found bool) {
	if unread := e.unread[name]; unread != nil {
		return unread.queue[0].arrival, true
	}
	return arrival{}, false
}

func (x *Execution) claimEvent(task *Task) {
	if task.eventName == "" {
		return
	}
	unread := x.events.unread[task.eventName]
	first := unread.queue[0]
	raised := first.event.GetEventRaised()
	unread.queue[0] = raisedEvent{} // releases the payload
	unread.queue = unread.queue[1:]
	unread.bytes -= len(raised.Input.GetValue())
	x.events.updateSaturation(task.eventName, unread)
	if len(unread.queue) == 0 {
		delete(x.events.unread, task.eventName)
	}
	x.events.claimCount++
	task.done = true
	task.arrival = first.arrival
	task.eventName = ""
	task.output = raised.Input
	task.claimNumber = x.events.claimCount
	task.untypedInput = raised.UntypedInput
	x.rewindLog.observationCount++
	x.recordProgress(task.signature)
}

// listUnread returns the unread events in the order of their delivery.
func (e *externalEvents) listUnread() (all []raisedEvent) {
	for _, unread := range e.unread {
		all = append(all, unread.queue...)
	}
	slices.SortFunc(all, func(a, b raisedEvent) int { return cmp.Compare(a.eventIndex, b.eventIndex) })
	return all
}

func (x *Execution) listAwaitedEvents() (names []string) {
	const maxNames = 16
	for _, task := range x.awaitedTasks {
		if task.eventName != "" && len(names) < maxNames && !slices.Contains(names, task.eventName) {
			names = append(names, task.eventName)
		}
	}
	return names
}
