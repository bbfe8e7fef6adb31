package replay

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// NewStrictRunner returns a runner that detects non-determinism. It caches nothing, runs each orchestration task
// twice, and compares inputs and due times as well as signatures.
func NewStrictRunner(find Finder) *Runner {
	r := NewRunner(find, 0)
	r.strict = true
	return r
}

func (r *Runner) runStrictTask(
	token string, request *protocol.OrchestratorRequest,
) (*protocol.OrchestratorResponse, error) {
	var responses [2]*protocol.OrchestratorResponse
	for i := range responses {
		x := r.newExecution(request)
		x.steps.strict = true
		x.secondPass = i > 0
		var err error
		responses[i], err = x.RunTask(request)
		x.Close()
		if err != nil {
			return nil, err
		}
	}
	if first, second := responses[0], responses[1]; !proto.Equal(first, second) {
		return nil, fmt.Errorf("the code is not deterministic: on the same history it gave\n  %.2000v\nand then\n  %.2000v",
			first, second)
	}
	responses[0].CompletionToken = token
	return responses[0], nil
}

// compareExactly is the strict form of compareInput. It also compares a timer's time.
func compareExactly(
	id int32, actionSignature signature, event *protocol.HistoryEvent, action *protocol.OrchestratorAction,
) error {
	recorded, replayed := getInputs(event, action)
	if timer := event.GetTimerCreated(); timer != nil {
		recorded = timer.FireAt.AsTime().Format(time.RFC3339Nano)
		replayed = action.GetCreateTimer().FireAt.AsTime().Format(time.RFC3339Nano)
	}
	if recorded != replayed {
		return fmt.Errorf("the code is not deterministic: step %d, %s, had %.500s at first and %.500s on replay",
			id, actionSignature, recorded, replayed)
	}
	return nil
}
