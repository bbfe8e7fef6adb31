package model

import (
	"maps"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// StepKey identifies a step within one execution. It is comparable, and its zero value identifies none.
type StepKey struct {
	namespace keyNamespace
	actionID  int32
	// id is the request id of an entity call, or the id of a critical section.
	id string
}

type keyNamespace uint8

const (
	taskNamespace keyNamespace = iota + 1 // activities and child runs
	timerNamespace
	entityCallNamespace
	lockNamespace
)

// GetStepKey returns the same key for the event that confirms an activity, a child run, a timer or an
// entity call (isRequest is true) and for the event that holds its outcome. It returns the zero key for
// any other event, including those of locks, whose grant does not complete them.
func GetStepKey(event *protocol.HistoryEvent) (key StepKey, isRequest bool) {
	switch body := event.Event.(type) {
	case *protocol.HistoryEvent_TaskScheduled, *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
		return newTaskKey(event.EventId), true
	case *protocol.HistoryEvent_TaskCompleted:
		return newTaskKey(body.TaskCompleted.GetTaskScheduledId()), false
	case *protocol.HistoryEvent_TaskFailed:
		return newTaskKey(body.TaskFailed.GetTaskScheduledId()), false
	case *protocol.HistoryEvent_SubOrchestrationInstanceCompleted:
		return newTaskKey(body.SubOrchestrationInstanceCompleted.GetTaskScheduledId()), false
	case *protocol.HistoryEvent_SubOrchestrationInstanceFailed:
		return newTaskKey(body.SubOrchestrationInstanceFailed.GetTaskScheduledId()), false
	case *protocol.HistoryEvent_TimerCreated:
		return StepKey{namespace: timerNamespace, actionID: event.EventId}, true
	case *protocol.HistoryEvent_TimerFired:
		return StepKey{namespace: timerNamespace, actionID: body.TimerFired.GetTimerId()}, false
	case *protocol.HistoryEvent_EntityOperationCalled:
		return newEntityCallKey(body.EntityOperationCalled.GetRequestId()), true
	case *protocol.HistoryEvent_EntityOperationCompleted:
		return newEntityCallKey(body.EntityOperationCompleted.GetRequestId()), false
	case *protocol.HistoryEvent_EntityOperationFailed:
		return newEntityCallKey(body.EntityOperationFailed.GetRequestId()), false
	default:
		return StepKey{}, false
	}
}

func newTaskKey(actionID int32) StepKey { return StepKey{namespace: taskNamespace, actionID: actionID} }

func newEntityCallKey(requestID string) StepKey {
	return StepKey{namespace: entityCallNamespace, id: requestID}
}

func newLockKey(sectionID string) StepKey { return StepKey{namespace: lockNamespace, id: sectionID} }

// ListPendingRequests returns, in order, the requests of [GetStepKey] that have no outcome in events.
// The entity calls of an aborted transaction never get one, so they are not pending.
func ListPendingRequests(events []*protocol.HistoryEvent) []*protocol.HistoryEvent {
	indexByKey := map[StepKey]int{}
	for i, event := range events {
		switch key, isRequest := GetStepKey(event); {
		case isRequest:
			indexByKey[key] = i
		case event.GetEntityUnlockSent().GetDecision() == protocol.Decision_ABORT:
			maps.DeleteFunc(indexByKey, func(key StepKey, _ int) bool { return key.namespace == entityCallNamespace })
		default:
			delete(indexByKey, key)
		}
	}
	var pending []*protocol.HistoryEvent
	for _, i := range slices.Sorted(maps.Values(indexByKey)) {
		pending = append(pending, events[i])
	}
	return pending
}
