package integration

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type rawEvents = []*protocol.HistoryEvent

func getRawHistory(h *testbed.Harness, id string) (rawEvents, error) {
	pipe, err := h.Fixture.Link(h.Ctx, protocol.DefaultHub)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	if err := pipe.Send([]*protocol.Request{
		{Id: 1, Call: &protocol.Request_History{History: &protocol.StreamInstanceHistoryRequest{InstanceId: id}}},
	}); err != nil {
		return nil, err
	}
	replies, err := pipe.Recv()
	if err != nil {
		return nil, err
	}
	return protocol.DecodeHistory(replies[0].GetHistory().GetChunks())
}

// normalizeHistory lists the steps in order, each with its result, and then the
// raised events in order. It leaves out only what timing decides:
//
//   - Where orchestration tasks begin, and the time of each event. The clock must still not run backwards.
//   - The order in which the results of parallel steps arrive. Each must still come once, and after its step.
//   - A timer's time, which becomes its distance from the clock that the code saw.
func normalizeHistory(h *testbed.Harness, events rawEvents) []string {
	var (
		steps, raised []string
		pending       = map[any]int{} // indexes into steps, by correlation id
		clock         time.Time
	)
	for _, event := range events {
		text := (&protocol.HistoryEvent{EventId: event.EventId, Event: event.Event}).String()
		if timer := event.GetTimerCreated(); timer != nil {
			text = fmt.Sprint(event.EventId, " a timer of ", timer.FireAt.AsTime().Sub(clock))
		} else if event.GetTimerFired() != nil {
			text = "timer_fired"
		}
		switch requestID, responseID := getCorrelationIDs(event); {
		case event.GetOrchestratorStarted() != nil:
			if event.Timestamp.AsTime().Before(clock) {
				h.Errorf("the clock runs backwards in %v", events)
			}
			clock = event.Timestamp.AsTime()
		case event.GetEventRaised() != nil:
			raised = append(raised, text)
		case responseID != nil:
			index, isPending := pending[responseID]
			if !isPending {
				h.Fatalf("result %v matches no pending step in %v", event, events)
			}
			steps[index] += " => " + text
			delete(pending, responseID)
		default:
			pending[requestID] = len(steps)
			steps = append(steps, text)
		}
	}
	return append(steps, raised...)
}

// getCorrelationIDs returns the id under which event requests a result, or the id of the request that it responds
// to.
func getCorrelationIDs(event *protocol.HistoryEvent) (requestID, responseID any) {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_TaskCompleted:
		return nil, e.TaskCompleted.TaskScheduledId
	case *protocol.HistoryEvent_TaskFailed:
		return nil, e.TaskFailed.TaskScheduledId
	case *protocol.HistoryEvent_SubOrchestrationInstanceCompleted:
		return nil, e.SubOrchestrationInstanceCompleted.TaskScheduledId
	case *protocol.HistoryEvent_SubOrchestrationInstanceFailed:
		return nil, e.SubOrchestrationInstanceFailed.TaskScheduledId
	case *protocol.HistoryEvent_TimerFired:
		return nil, e.TimerFired.TimerId
	case *protocol.HistoryEvent_EntityOperationCompleted:
		return nil, e.EntityOperationCompleted.RequestId
	case *protocol.HistoryEvent_EntityOperationFailed:
		return nil, e.EntityOperationFailed.RequestId
	case *protocol.HistoryEvent_EntityLockGranted:
		return nil, e.EntityLockGranted.CriticalSectionId
	case *protocol.HistoryEvent_EntityOperationCalled:
		return e.EntityOperationCalled.RequestId, nil
	case *protocol.HistoryEvent_EntityLockRequested:
		return e.EntityLockRequested.CriticalSectionId, nil
	case *protocol.HistoryEvent_EntityUnlockSent:
		return e.EntityUnlockSent.CriticalSectionId, nil
	default:
		return event.EventId, nil
	}
}

var (
	timedValue  = regexp.MustCompile(`~[^~]*~`)
	generatedID = regexp.MustCompile(`[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}`)
)

// normalizeText removes the values that markTimed marked. Generated ids derive from the clock, so it numbers them
// in order of appearance, which preserves their equality.
func normalizeText(lines []string) []string {
	numbers := map[string]int{}
	for i, line := range lines {
		lines[i] = generatedID.ReplaceAllStringFunc(timedValue.ReplaceAllString(line, "~"), func(id string) string {
			numbers[id] = cmp.Or(numbers[id], len(numbers)+1)
			return fmt.Sprint("#", numbers[id])
		})
	}
	return lines
}
