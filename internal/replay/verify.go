package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Verify replays a complete history. The program must match it as it must on a worker, and must also end with
// the recorded status.
func Verify(find Finder, history []*protocol.HistoryEvent) error {
	first := slices.IndexFunc(history, func(e *protocol.HistoryEvent) bool { return e.GetExecutionStarted() != nil })
	if first < 0 {
		return errors.New("the history has no executionStarted event")
	}
	// A termination is external to the program, and replaying it would add unlock actions.
	recorded := history[len(history)-1].GetExecutionCompleted()
	if at := slices.IndexFunc(history, func(e *protocol.HistoryEvent) bool {
		return e.GetExecutionTerminated() != nil
	}); at >= 0 {
		history, recorded = history[:at], nil
	}
	x := New(history[first].GetExecutionStarted().OrchestrationInstance.GetInstanceId(), find)
	defer x.Close()
	x.replayingPast = true
	x.supportsExtensions = true
	if err := x.applyEvents(history); err != nil {
		return err
	}
	if err := cmp.Or(x.checkRecordedTimers(), x.steps.checkAllConfirmed()); err != nil {
		return err
	}
	switch {
	case recorded == nil && x.completion != nil:
		return errors.New("replay mismatch: the code returns where the history goes on")
	case recorded != nil && x.completion == nil:
		return fmt.Errorf("replay mismatch: the history ends as %s, but the code is still waiting",
			recorded.OrchestrationStatus)
	case recorded != nil && recorded.OrchestrationStatus != x.completion.OrchestrationStatus:
		return fmt.Errorf("replay mismatch: the history ends as %s, but the code as %s",
			recorded.OrchestrationStatus, x.completion.OrchestrationStatus)
	default:
		return nil
	}
}
