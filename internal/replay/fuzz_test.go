package replay_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// findAllStepsProgram returns a program that takes each kind of step, and whose own code cannot panic.
func findAllStepsProgram(string, string) (replay.Program, error) {
	retry := func(attempts int, _ time.Duration, failure *protocol.TaskFailureDetails) (time.Duration, bool) {
		return time.Second, attempts < 3 && !failure.IsNonRetriable
	}
	retried := replay.Call{Retry: retry}
	return func(x *replay.Execution, _ *protocol.ExecutionStartedEvent) *protocol.CompleteOrchestrationAction {
		x.Await(x.CallActivity(&protocol.ScheduleTaskAction{
			Name: "a",
		}, retried), x.AwaitEvent("go"), x.StartTimer(x.Now().Add(time.Hour)))
		output, _ := x.AwaitResult(x.StartChild(&protocol.CreateSubOrchestrationAction{Name: "c"}, retried))
		x.SetStatus(output)
		x.Raise("other", "go", protocol.Optional(x.NewID()), replay.Call{})
		add := replay.Operation{Target: "@e@a", Name: "add"}
		_ = x.Signal(add, time.Time{}, replay.Call{})
		for _, atomic := range []bool{true, false} {
			section, failure := x.Lock([]string{add.Target}, atomic)
			if failure != nil {
				continue
			}
			call, _ := x.CallOperation(add, retried)
			if x.Await(call, x.AwaitEvent("go")); atomic {
				section.FindUnreadFailure()
				section.Decide(protocol.Decision_COMMIT)
			}
		}
		return &protocol.CompleteOrchestrationAction{OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED}
	}, nil
}

// buildEventsForAction returns the event that confirms an action, and its result if it has one.
func buildEventsForAction(action *protocol.OrchestratorAction, fail bool) (confirmation, result protocol.EventBody) {
	message := action.GetSendEntityMessage()
	call := message.GetEntityOperationCalled()
	lock := message.GetEntityLockRequested()
	unlock := message.GetEntityUnlockSent()
	switch {
	case action.GetScheduleTask() != nil && fail:
		return newScheduledEvent(0, "a").Event, &protocol.HistoryEvent_TaskFailed{
			TaskFailed: &protocol.TaskFailedEvent{TaskScheduledId: action.Id},
		}
	case action.GetScheduleTask() != nil:
		return newScheduledEvent(0, "a").Event, newCompletedEvent(action.Id).Event
	case action.GetCreateTimer() != nil:
		return &protocol.HistoryEvent_TimerCreated{}, &protocol.HistoryEvent_TimerFired{
			TimerFired: &protocol.TimerFiredEvent{TimerId: action.Id},
		}
	case action.GetCreateSubOrchestration() != nil:
		return &protocol.HistoryEvent_SubOrchestrationInstanceCreated{
				SubOrchestrationInstanceCreated: &protocol.SubOrchestrationInstanceCreatedEvent{Name: "c"},
			},
			&protocol.HistoryEvent_SubOrchestrationInstanceCompleted{
				SubOrchestrationInstanceCompleted: &protocol.SubOrchestrationInstanceCompletedEvent{
					TaskScheduledId: action.Id,
				},
			}
	case action.GetSendEvent() != nil:
		return &protocol.HistoryEvent_EventSent{EventSent: &protocol.EventSentEvent{InstanceId: "other", Name: "go"}}, nil
	case call != nil && fail:
		return &protocol.HistoryEvent_EntityOperationCalled{EntityOperationCalled: call},
			&protocol.HistoryEvent_EntityOperationFailed{
				EntityOperationFailed: &protocol.EntityOperationFailedEvent{RequestId: call.RequestId},
			}
	case call != nil:
		return &protocol.HistoryEvent_EntityOperationCalled{
			EntityOperationCalled: call,
		}, newOperationCompleted(call.RequestId)
	case lock != nil:
		return &protocol.HistoryEvent_EntityLockRequested{EntityLockRequested: lock},
			&protocol.HistoryEvent_EntityLockGranted{
				EntityLockGranted: &protocol.EntityLockGrantedEvent{CriticalSectionId: lock.CriticalSectionId},
			}
	case unlock != nil:
		return &protocol.HistoryEvent_EntityUnlockSent{
			EntityUnlockSent: unlock,
		}, newOperationCompleted(unlock.CriticalSectionId)
	case message != nil:
		return &protocol.HistoryEvent_EntityOperationSignaled{
			EntityOperationSignaled: message.GetEntityOperationSignaled(),
		}, nil
	default:
		return newExecutionCompletedEvent(protocol.OrchestrationStatus_COMPLETED).Event, nil
	}
}

func newOperationCompleted(id string) protocol.EventBody {
	return &protocol.HistoryEvent_EntityOperationCompleted{
		EntityOperationCompleted: &protocol.EntityOperationCompletedEvent{RequestId: id},
	}
}

// buildFullHistory runs findAllStepsProgram against a simulated engine. If fail is set, activities and entity
// calls fail.
func buildFullHistory(fail bool) (history events) {
	x := replay.New("", findAllStepsProgram)
	defer x.Close()
	for newEvents := (events{newStartedEvent(), suspendedEvent, resumedEvent}); !x.HasEnded(); {
		response, _ := x.RunTask(&protocol.OrchestratorRequest{NewEvents: newEvents})
		history, newEvents = append(history, newEvents...), nil
		for _, action := range response.Actions {
			confirmation, result := buildEventsForAction(action, fail)
			history = append(history, &protocol.HistoryEvent{EventId: action.Id, Event: confirmation})
			if result != nil {
				newEvents = append(newEvents, &protocol.HistoryEvent{EventId: -1, Event: result})
			}
		}
	}
	return history
}

// FuzzHistories checks that any history deterministically yields a response or a mismatch, and leaks no
// goroutine. Each pair of bytes in edits copies one event over another, which byte mutations of data would
// rarely do.
func FuzzHistories(f *testing.F) {
	for _, fail := range []bool{false, true} {
		history := buildFullHistory(fail)
		if err := replay.Verify(findAllStepsProgram, history); err != nil {
			f.Fatal(err)
		}
		for _, more := range []events{nil, {terminatedEvent}} {
			data, _ := (&protocol.HistoryChunk{
				Events: append(history[:len(history)-len(more)*4:len(history)-len(more)*4], more...),
			}).MarshalVT()
			for _, edits := range []string{"", "\x00\x05", "\x09\x00", "\x02\x01", "\x05\x06\x0c\x0b"} {
				f.Add(data, []byte(edits))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data, edits []byte) {
		history, err := protocol.DecodeHistory([][]byte{data})
		if err != nil || len(history) == 0 {
			return
		}
		for edit := range slices.Chunk(edits[:len(edits)&^1], 2) {
			history[int(edit[0])%len(history)] = history[int(edit[1])%len(history)]
		}
		synctest.Test(t, func(t *testing.T) {
			_ = replay.Verify(findAllStepsProgram, history)
			var responses [2]*protocol.OrchestratorResponse
			for i, request := range []*protocol.OrchestratorRequest{{PastEvents: history}, {NewEvents: history}} {
				x := replay.New("", findAllStepsProgram)
				responses[i], err = x.RunTask(request)
				x.Close()
				if err != nil && strings.Contains(err.Error(), "panicked") {
					t.Fatal(err)
				}
			}
			if !proto.Equal(responses[0], responses[1]) {
				t.Errorf("response to past events: %v; to the same events as new ones: %v", responses[0], responses[1])
			}
		})
	})
}
