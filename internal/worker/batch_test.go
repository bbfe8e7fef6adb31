package worker

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// findCounterOperation returns a handler that increments the state and sends one action, and then
// succeeds, fails or panics, according to name.
func findCounterOperation(name string) (OperationHandler[int], bool) {
	run := func(count *int, _ Operation) (OperationResult, error) {
		*count++
		result := OperationResult{Actions: []*protocol.OperationAction{{}}}
		switch name {
		case "fail":
			return result, errors.New("failed")
		case "panic":
			panic("oops")
		default:
			return result, nil
		}
	}
	return OperationHandler[int]{Run: run}, true
}

func TestBatchRollsBackFailedOperations(t *testing.T) {
	request := &protocol.EntityRequest{InstanceId: "@counter@a", EntityState: protocol.Optional("10")}
	for _, name := range []string{"add", "fail", "panic", "add"} {
		signal := &protocol.EntityOperationSignaledEvent{Operation: name}
		request.OperationRequests = append(request.OperationRequests, &protocol.HistoryEvent{
			Event: &protocol.HistoryEvent_EntityOperationSignaled{EntityOperationSignaled: signal},
		})
	}
	entity := &Entity[int]{FindOperation: findCounterOperation}
	result := entity.runBatch(t.Context(), request, &Config{Log: slog.New(slog.DiscardHandler)})
	if result.EntityState.GetValue() != "12" || len(result.Actions) != 2 || len(result.Results) != 4 {
		t.Errorf("got %v, expected the state 12, 2 actions and 4 results", result)
	}
}
