package model_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// abortedHistory has a failed activity, a pending timer, and an aborted transaction with one entity call.
var abortedHistory = []*protocol.HistoryEvent{
	{EventId: 0, Event: &protocol.HistoryEvent_TaskScheduled{TaskScheduled: &protocol.TaskScheduledEvent{}}},
	{EventId: 1, Event: &protocol.HistoryEvent_TimerCreated{TimerCreated: &protocol.TimerCreatedEvent{}}},
	{Event: &protocol.HistoryEvent_TaskFailed{TaskFailed: &protocol.TaskFailedEvent{TaskScheduledId: 0}}},
	// This outcome has the timer's action id, but is not that of a timer.
	{Event: &protocol.HistoryEvent_TaskCompleted{TaskCompleted: &protocol.TaskCompletedEvent{TaskScheduledId: 1}}},
	{EventId: 2, Event: &protocol.HistoryEvent_EntityLockRequested{
		EntityLockRequested: &protocol.EntityLockRequestedEvent{CriticalSectionId: "section", Atomic: true},
	}},
	{Event: &protocol.HistoryEvent_EntityLockGranted{
		EntityLockGranted: &protocol.EntityLockGrantedEvent{CriticalSectionId: "section"},
	}},
	{EventId: 3, Event: &protocol.HistoryEvent_EntityOperationCalled{
		EntityOperationCalled: &protocol.EntityOperationCalledEvent{RequestId: "request"},
	}},
	{EventId: 4, Event: &protocol.HistoryEvent_EntityUnlockSent{
		EntityUnlockSent: &protocol.EntityUnlockSentEvent{
			CriticalSectionId: "section",
			Decision:          protocol.Decision_ABORT,
		},
	}},
}

func TestGetStepKeyPairsRequestWithOutcome(t *testing.T) {
	requestKey, isRequest := model.GetStepKey(abortedHistory[0])
	outcomeKey, isOutcomeRequest := model.GetStepKey(abortedHistory[2])
	if requestKey != outcomeKey || requestKey == (model.StepKey{}) || !isRequest || isOutcomeRequest {
		t.Errorf("the request gives %v, %v and the outcome %v, %v", requestKey, isRequest, outcomeKey, isOutcomeRequest)
	}
	if key, isRequest := model.GetStepKey(abortedHistory[4]); key != (model.StepKey{}) || isRequest {
		t.Errorf("a lock request gives %v, %v, expected zero values", key, isRequest)
	}
}

func TestBuildStepsPairsEvents(t *testing.T) {
	var actual []string
	for _, step := range model.BuildSteps(abortedHistory) {
		numbers := []int{step.RequestNumber, step.GrantNumber, step.OutcomeNumber}
		actual = append(actual, fmt.Sprintf("%s %s %v", step.Kind, step.State, numbers))
	}
	expected := []string{
		"activity failed [1 0 3]",
		"timer waiting [2 0 0]",
		"transaction aborted [5 6 8]",
		"call discarded [7 0 8]",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestListPendingRequestsOmitsAbortedCalls(t *testing.T) {
	timer, call := abortedHistory[1], abortedHistory[6]
	beforeAbort := model.ListPendingRequests(abortedHistory[:7])
	if !slices.Equal(beforeAbort, []*protocol.HistoryEvent{timer, call}) {
		t.Errorf("got %v before the abort, expected the timer and the call", beforeAbort)
	}
	if afterAbort := model.ListPendingRequests(
		abortedHistory,
	); !slices.Equal(
		afterAbort,
		[]*protocol.HistoryEvent{timer},
	) {
		t.Errorf("got %v after the abort, expected only the timer", afterAbort)
	}
}
