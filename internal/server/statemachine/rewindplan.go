package statemachine

import (
	"errors"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// eventChange is what a rewind does with one event.
type eventChange byte

const (
	keepEvent      eventChange = iota
	removeEvent                // an outcome whose step runs again
	repeatStep                 // the confirmation of that step
	resumeTimer                // the confirmation of a timer that gets back the time it had left at the failure
	redeliverEvent             // moves from the history to the inbox
)

// historyEdit is a planned rewind.
type historyEdit struct {
	// events holds the history without its completed event, and from recordedCount on the inbox.
	events        []*protocol.HistoryEvent
	recordedCount int
	changes       []eventChange
	failedAt      time.Time
	// stepOf gives, for each outcome, the index of its step's confirmation, and -1 for other events.
	stepOf []int
	// locked says for each event whether a lock was requested or held at that point.
	locked []bool
	// endsLocked says the same for the end of the history.
	endsLocked bool
}

var errResumesInsideLock = errors.New("a rewind would resume inside a lock or transaction that has ended")

// planRewind follows the plan that the Go SDK sent with the failure, or else infers one. It returns an error if
// the run could not continue. With permissive it accepts a run that may fail again.
func (m *Machine) planRewind(run *runState, permissive bool) (*historyEdit, error) {
	events := run.ReadHistory(m.db)
	if len(events) < 3 || events[len(events)-1].GetExecutionCompleted() == nil { // only a read of another node's run
		return nil, errors.New("it is being purged or rewound")
	}
	completedEvent := events[len(events)-1]
	events = events[:len(events)-1]
	recordedCount := len(events)
	for index, event := range run.inbox.ReadAll(m.db) {
		if !run.isStale(index, event) {
			events = append(events, event)
		}
	}
	edit := newHistoryEdit(events, recordedCount)
	edit.failedAt = completedEvent.Timestamp.AsTime()

	var err error
	failure, plan := completedEvent.GetExecutionCompleted().FailureDetails, new(protocol.RewindPlan)
	switch {
	case m.db.Read(kv.RewindPlanTable.Key(run.Ref), plan):
		err, permissive = edit.applyPlan(plan), false
	case completedEvent.EventId == noActionID && failure.GetErrorType() == protocol.InvalidFailure:
		// The server rejected the last orchestration task, which runs again.
	default:
		err = edit.inferPlan(failure, permissive)
	}
	if err != nil {
		return nil, err
	}
	edit.repeatLateFailures()
	if !permissive {
		edit.resumeLateTimers()
	}
	return edit, edit.checkLocks()
}

func newHistoryEdit(events []*protocol.HistoryEvent, recordedCount int) *historyEdit {
	edit := &historyEdit{
		events: events, recordedCount: recordedCount,
		changes: make([]eventChange, len(events)), stepOf: make([]int, len(events)), locked: make([]bool, len(events)),
	}
	steps := map[model.StepKey]int{} // the latest, since Python uses an action's id again for its retries
	openLocks := map[string]bool{}
	for index, event := range events {
		edit.stepOf[index] = -1
		if key, isRequest := model.GetStepKey(event); isRequest {
			steps[key] = index
		} else if step, known := steps[key]; known {
			edit.stepOf[index] = step
		}
		// An abort ends when its event is delivered, because the error that the code returns arose inside the
		// transaction.
		edit.locked[index] = len(openLocks) > 0
		if lock := event.GetEntityLockRequested(); lock != nil {
			openLocks[lock.CriticalSectionId], edit.locked[index] = true, true
		} else if unlock := event.GetEntityUnlockSent(); unlock != nil && unlock.Decision != protocol.Decision_ABORT {
			delete(openLocks, unlock.CriticalSectionId)
		} else if settled := event.GetEntityOperationCompleted(); settled != nil {
			delete(openLocks, settled.RequestId)
		} else if refused := event.GetEntityOperationFailed(); refused != nil {
			delete(openLocks, refused.RequestId)
		}
		if index == recordedCount-1 {
			edit.endsLocked = len(openLocks) > 0
		}
	}
	return edit
}

// resolvePositions converts the positions of a RewindPlan to indexes of events. It drops those that are out of range.
func resolvePositions(events []*protocol.HistoryEvent, positions []int32) (indexes []int) {
	var byPosition []int
	for index, event := range events {
		if !event.IsConfirmation() {
			byPosition = append(byPosition, index)
		}
	}
	for _, position := range positions {
		if position >= 1 && int(position) <= len(byPosition) {
			indexes = append(indexes, byPosition[position-1])
		}
	}
	return indexes
}

func (e *historyEdit) applyPlan(plan *protocol.RewindPlan) error {
	if plan.Refusal != "" {
		return errors.New(protocol.TruncateText(plan.Refusal, maxStallBytes))
	}
	recorded := e.events[:e.recordedCount]
	for _, index := range resolvePositions(recorded, slices.Concat(plan.UnreadResults, plan.UnreadEvents)) {
		if e.stepOf[index] >= 0 || recorded[index].GetEventRaised() != nil {
			e.changes[index] = redeliverEvent
		}
	}
	for _, index := range resolvePositions(recorded, plan.RepeatedFailures) {
		e.markForRepeat(index)
	}
	timeouts := map[int32]bool{}
	for _, id := range plan.Timeouts {
		timeouts[id] = true
	}
	for index, event := range e.events {
		if fired := event.GetTimerFired(); fired != nil && timeouts[fired.TimerId] {
			e.markForRepeat(index)
		}
	}
	return nil
}

// markForRepeat removes the outcome at index, and has its step run again.
func (e *historyEdit) markForRepeat(index int) {
	if step := e.stepOf[index]; step >= 0 {
		e.changes[index], e.changes[step] = removeEvent, repeatStep
	}
}

// repeatLateFailures marks the failures that arrived after the run had failed.
func (e *historyEdit) repeatLateFailures() {
	answered := map[int]bool{} // by an outcome that stays
	for index, event := range e.events {
		step := e.stepOf[index]
		_, failed := event.GetFailure()
		switch {
		case step < 0 || e.changes[index] == removeEvent:
		case index < e.recordedCount || answered[step]:
			answered[step] = true
		case failed:
			e.markForRepeat(index)
		case event.GetSubOrchestrationInstanceCompleted() != nil: // the child was rewound directly
			e.changes[step] = keepEvent
		}
	}
}

// resumeLateTimers reverts the timers that fired while the run was failed. Such a timer may be a deadline that the
// code had not started to wait for.
func (e *historyEdit) resumeLateTimers() {
	for index := e.recordedCount; index < len(e.events); index++ {
		if step := e.stepOf[index]; step >= 0 && e.events[index].GetTimerFired() != nil &&
			e.changes[index] == keepEvent {
			e.changes[index], e.changes[step] = removeEvent, resumeTimer
		}
	}
}

// checkLocks rejects an edit that needs a lock. The failure released all locks, and a rewind cannot acquire them
// again.
func (e *historyEdit) checkLocks() error {
	if e.endsLocked {
		return errResumesInsideLock
	}
	for index, event := range e.events {
		if e.changes[index] == repeatStep && e.locked[index] && event.GetEntityOperationCalled() != nil {
			return errResumesInsideLock
		}
	}
	return nil
}
