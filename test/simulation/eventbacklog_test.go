package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

const (
	itemEvent       = "item"
	consumeActivity = "consume"
)

// eventLog holds the events that clients have raised on one consumer run.
type eventLog struct {
	acknowledged []string
	// predecessors holds, for each event, those that were acknowledged before it was sent.
	predecessors map[string][]string
	wasRead      map[string]bool
}

// consumeEvents takes the number of events left. Each execution reads one event and passes it
// to an activity, whose scheduled event is the durable record of that read.
func consumeEvents(x *replay.Execution, input []string) completion {
	event, _ := x.AwaitResult(x.AwaitEvent(itemEvent))
	activityInput := event.GetValue() + " " + input[0]
	assertResult(x, callActivity(x, consumeActivity, activityInput), activityInput)
	if remaining := mustParseInt(input[0]) - 1; remaining > 0 {
		return continueAsNew(remaining)
	}
	return completeWithID(x)
}

// runEventBurst raises events from concurrent senders, faster than the run reads them.
func (sim *simulator) runEventBurst() {
	const senderCount, eventsPerSender = 6, 3
	sim.runToCompletion("consumeEvents", formatInput(senderCount*eventsPerSender), func(id string, done func()) {
		log := &eventLog{predecessors: map[string][]string{}, wasRead: map[string]bool{}}
		sim.eventLogs[id] = log
		sim.finalChecks = append(sim.finalChecks, func() { sim.checkAllEventsRead(id, log) })
		activeSenders := senderCount
		var raiseEvent func(sender, index int)
		raiseEvent = func(sender, index int) {
			if index == eventsPerSender {
				if activeSenders--; activeSenders == 0 {
					done()
				}
				return
			}
			event := fmt.Sprintf("%s-%d-%d", id, sender, index)
			log.predecessors[event] = slices.Clip(log.acknowledged)
			sim.call(newRaise(id, event), func(reply *protocol.Reply) {
				if reply.Code == 0 {
					log.acknowledged = append(log.acknowledged, event)
				}
				raiseEvent(sender, index+1)
			})
		}
		for sender := range senderCount {
			raiseEvent(sender, 0)
		}
	})
}

func newRaise(id, event string) protocol.Call {
	request := &protocol.RaiseEventRequest{InstanceId: id, Name: itemEvent, Input: protocol.Optional(event)}
	return &protocol.Request_Raise{Raise: request}
}

func (sim *simulator) observeEventRead(id, activityInput string) {
	event, _, _ := strings.Cut(activityInput, " ")
	log := sim.eventLogs[id]
	if log.wasRead[event] {
		sim.reportViolation(eventsReadOnce, "run %s read event %s twice", id, event)
	}
	log.wasRead[event] = true
	for _, predecessor := range log.predecessors[event] {
		if !log.wasRead[predecessor] {
			sim.reportViolation(eventsReadOnce, "run %s read event %s before the earlier event %s", id, event, predecessor)
		}
	}
}

func (sim *simulator) checkAllEventsRead(id string, log *eventLog) {
	if sim.runs[id].status == protocol.OrchestrationStatus_TERMINATED {
		return
	}
	for _, event := range log.acknowledged {
		if !log.wasRead[event] {
			sim.reportViolation(eventsReadOnce, "run %s never read the acknowledged event %s", id, event)
		}
	}
}
