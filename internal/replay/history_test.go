package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// Perdure sends none of the events for suspending and terminating, but other servers do.
func TestRunTaskAppliesNewEvents(t *testing.T) {
	for name, c := range map[string]struct {
		newEvents events
		expected  string
	}{
		"a result":                   {events{newCompletedEvent(1)}, "2:b"},
		"a result twice":             {events{newCompletedEvent(1), newCompletedEvent(1)}, "2:b"},
		"a result for no step":       {events{newCompletedEvent(7)}, ""},
		"a result while suspended":   {events{suspendedEvent, newCompletedEvent(1)}, ""},
		"a resume":                   {events{suspendedEvent, newCompletedEvent(1), resumedEvent}, "2:b"},
		"a resume without a suspend": {events{resumedEvent, newCompletedEvent(1)}, "2:b"},
		"a terminate":                {events{terminatedEvent, newCompletedEvent(1)}, "TERMINATED"},
		"a terminate in a suspend":   {events{suspendedEvent, terminatedEvent}, "TERMINATED"},
		"a duplicate start":          {events{newStartedEvent()}, "duplicate ExecutionStarted event at index 2"},
	} {
		x := replay.New("r", findTwoStepProgram)
		if actual := summarizeResponse(x.RunTask(&protocol.OrchestratorRequest{
			PastEvents: events{newStartedEvent(), newScheduledEvent(1, "A")},
			NewEvents:  c.newEvents,
		})); actual != c.expected {
			t.Errorf("%s returned %q, expected %q", name, actual, c.expected)
		}
		x.Close()
	}
}

func TestVerifyRequiresSameStepsAndFinalStatus(t *testing.T) {
	fullHistory := events{
		newStartedEvent(),
		newScheduledEvent(1, "a"),
		newCompletedEvent(1),
		newScheduledEvent(2, "b"),
		newCompletedEvent(2),
	}
	for _, c := range []struct {
		history  events
		expected string
	}{
		{append(fullHistory[:5:5], newExecutionCompletedEvent(protocol.OrchestrationStatus_COMPLETED)), "<nil>"},
		{fullHistory[:4], "<nil>"},
		{
			append(
				fullHistory[:2:2], terminatedEvent, newExecutionCompletedEvent(protocol.OrchestrationStatus_TERMINATED),
			),
			"<nil>",
		},
		{fullHistory[:3], `"b", which the history lacks`},
		{fullHistory, "returns where the history goes on"},
		{append(fullHistory[:2:2], newScheduledEvent(2, "b")), "is waiting for something else"},
		{append(fullHistory[:4:4], newExecutionCompletedEvent(protocol.OrchestrationStatus_COMPLETED)), "still waiting"},
		{
			append(fullHistory[:5:5], newExecutionCompletedEvent(protocol.OrchestrationStatus_FAILED)),
			"ends as FAILED, but the code as COMPLETED",
		},
	} {
		if actual := fmt.Sprint(replay.Verify(findTwoStepProgram, c.history)); !strings.Contains(actual, c.expected) {
			t.Errorf("got %s, expected %q", actual, c.expected)
		}
	}
}
