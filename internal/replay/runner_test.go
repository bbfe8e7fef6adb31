package replay_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCachedExecutionRequiresMatchingPreviousTaskToken(t *testing.T) {
	runner := replay.NewRunner(findTwoStepProgram, 2)
	defer runner.Close()
	for i, task := range []struct {
		id, token, previousToken string
		event                    event
		expected                 string
	}{
		{"x", "x1", "", newStartedEvent(), "1:a"},
		{"y", "y1", "", newStartedEvent(), "1:a"},
		{"x", "x2", "x1", newCompletedEvent(1), "2:b"},
		{"z", "z1", "", newStartedEvent(), "1:a"},
		{"y", "y2", "y1", newCompletedEvent(1), "requires history"}, // evicted, as the least recently used
		{"z", "z2", "unknown", newCompletedEvent(1), "requires history"},
		{"z", "z3", "z1", newCompletedEvent(1), "2:b"},              // the mismatched request did not evict it
		{"z", "z4", "z1", newCompletedEvent(1), "requires history"}, // an earlier token no longer matches
		{"x", "x3", "x2", newCompletedEvent(2), "COMPLETED"},
		{"y", "y3", "", newStartedEvent(), "1:a"},
		{"y", "y4", "", newStartedEvent(), "1:a"}, // a full history replaces the cached execution
	} {
		request := &protocol.OrchestratorRequest{
			InstanceId:        task.id,
			PreviousTaskToken: task.previousToken,
			NewEvents:         events{task.event},
		}
		if actual := summarizeResponse(runner.RunTask(task.token, request)); actual != task.expected {
			t.Fatalf("task %d returned %q, expected %q", i+1, actual, task.expected)
		}
	}
}
