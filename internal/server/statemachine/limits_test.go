package statemachine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	payloadLimit = 1000
	messageLimit = 5000
	historyLimit = 9000
)

var (
	maxPayload = driver.NewPayload(strings.Repeat("x", payloadLimit))
	// Fewer characters than payloadLimit, but one byte more.
	oversizedPayload = driver.NewPayload(strings.Repeat("é", payloadLimit/2) + "x")
	oversizedMessage = driver.NewPayload(strings.Repeat("x", messageLimit))
)

func simulateWithLimits(t *testing.T, test func(*driver.Driver)) {
	limits := protocol.Limits{PayloadBytes: payloadLimit, MessageBytes: messageLimit, HistoryBytes: historyLimit}
	driver.SimulateWithConfig(t, driver.Config{Limits: limits}, test)
}

// assertLimitFailure checks that failure is non-retriable and names limit and a size above it, and that no task is
// redelivered.
func assertLimitFailure(d *driver.Driver, failure *protocol.TaskFailureDetails, limit int) {
	d.Helper()
	var size, named int
	_, numbers, _ := strings.Cut(failure.GetErrorMessage(), " has ")
	if _, err := fmt.Sscanf(numbers, "%d bytes; the limit is %d", &size, &named); err != nil || named != limit ||
		size <= limit || !failure.IsNonRetriable {
		d.Fatalf("expected a non-retriable failure that names the limit %d, got %v", limit, failure)
	}
	d.AdvanceTime(10 * time.Minute)
	d.AssertPending("")
}

func TestOversizedClientPayloadIsRejectedWithSizeAndLimit(t *testing.T) {
	simulateWithLimits(t, func(d *driver.Driver) {
		d.StartAndComplete("a")
		withReason := &protocol.RunControlRequest{InstanceId: "a", Reason: oversizedPayload}
		for method, request := range map[string]proto.Message{
			"StartInstance": &protocol.CreateInstanceRequest{
				InstanceId: "b",
				Name:       "flow",
				Input:      oversizedPayload,
			},
			"RaiseEvent":        &protocol.RaiseEventRequest{InstanceId: "a", Name: "go", Input: oversizedPayload},
			"SignalEntity":      &protocol.SignalEntityRequest{InstanceId: "@e@1", Name: "op", Input: oversizedPayload},
			"TerminateInstance": &protocol.TerminateRequest{InstanceId: "a", Output: oversizedPayload},
			"SuspendInstance":   withReason,
			"ResumeInstance":    withReason,
			"RewindInstance":    withReason,

			"SkipGracefulOrchestrationTerminations": &protocol.SkipGracefulOrchestrationTerminationsRequest{
				InstanceBatch: driver.NewInstanceBatch("a"), Reason: oversizedPayload,
			},
		} {
			d.AssertRejected(protocol.CodeInvalidArgument, method, request, payloadLimit+1, payloadLimit)
		}
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
			&protocol.CreateInstanceRequest{
				Name: "flow", Tags: map[string]string{"k": strings.Repeat("v", 4096)},
			}, 4097, 4096)
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
			&protocol.CreateInstanceRequest{Name: "flow", Input: oversizedMessage}, "message", messageLimit)
		d.AssertPending("")
		d.AssertStatus(driver.Running, "a")
		d.Call("StartInstance", &protocol.CreateInstanceRequest{Name: "flow", Input: maxPayload})
	})
}

func TestDefaultPayloadLimitIsFourMiB(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		maxInput := strings.Repeat("x", 4<<20)
		d.Call("StartInstance", &protocol.CreateInstanceRequest{Name: "flow", Input: driver.NewPayload(maxInput)})
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
			&protocol.CreateInstanceRequest{Name: "flow", Input: driver.NewPayload(maxInput + "x")}, 4<<20+1, 4<<20)
	})
}

func TestLengthsAreLimitedInCharacters(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		repeatRune := func(n int) string { return strings.Repeat("注", n) }
		d.StartRun(repeatRune(256))
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance", &protocol.CreateInstanceRequest{
			InstanceId: repeatRune(257), Name: "flow",
		}, 257, 256)
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
			&protocol.CreateInstanceRequest{Name: repeatRune(257)}, 257, 256)
		d.Signal("@e@"+repeatRune(97), "op")
		d.AssertRejected(protocol.CodeInvalidArgument, "SignalEntity",
			&protocol.SignalEntityRequest{InstanceId: "@e@" + repeatRune(98), Name: "op"}, "length", 101, 100)
		d.WithHeader("taskhub", strings.Repeat("h", 64)).StartRun("a")
		d.WithHeader("taskhub", strings.Repeat("h", 65)).
			AssertRejected(protocol.CodeInvalidArgument, "Hello", new(emptypb.Empty), 65, 64)
	})
}

func TestInstanceBatchIsLimitedToFiveHundredIDs(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		instanceIDs := slices.Repeat([]string{"a"}, 501)
		assertPurged(d, newBatchPurge(driver.NewInstanceBatch(instanceIDs[1:]...)), 0)
		d.AssertRejected(protocol.CodeInvalidArgument, "PurgeInstances",
			newBatchPurge(driver.NewInstanceBatch(instanceIDs...)), 501, 500)
		d.AssertRejected(protocol.CodeInvalidArgument, "SkipGracefulOrchestrationTerminations",
			&protocol.SkipGracefulOrchestrationTerminationsRequest{
				InstanceBatch: driver.NewInstanceBatch(instanceIDs...),
			}, 501, 500)
	})
}

// oversized pairs a worker's result with the limit that it breaks.
type oversized[R any] struct {
	result R
	limit  int
}

func runOversizedCases[R any](
	t *testing.T, cases map[string]oversized[R], test func(d *driver.Driver, result R, limit int),
) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { simulateWithLimits(t, func(d *driver.Driver) { test(d, c.result, c.limit) }) })
	}
}

func TestOversizedOrchestrationResultFailsRunOnce(t *testing.T) {
	newResponse := func(a *protocol.OrchestratorAction) *protocol.OrchestratorResponse {
		return &protocol.OrchestratorResponse{
			Actions: []*protocol.OrchestratorAction{driver.ScheduleActivity(8, "valid"), a},
		}
	}
	event := driver.SendEvent(1, "b", "go")
	signaled := driver.SignalEntity(1, "@e@1", "op")
	called := driver.CallEntity(1, "@e@1", "op")
	event.GetSendEvent().Data = oversizedPayload
	signaled.GetSendEntityMessage().GetEntityOperationSignaled().Input = oversizedPayload
	called.GetSendEntityMessage().GetEntityOperationCalled().Input = oversizedPayload

	runOversizedCases(t, map[string]oversized[*protocol.OrchestratorResponse]{
		"custom status": {&protocol.OrchestratorResponse{CustomStatus: oversizedPayload}, payloadLimit},
		"activity input": {
			newResponse(driver.ScheduleActivityWith(1,
				&protocol.ScheduleTaskAction{Name: "work", Input: oversizedPayload})),
			payloadLimit,
		},
		"child input": {
			newResponse(driver.StartChildWith(1, &protocol.CreateSubOrchestrationAction{
				InstanceId: "b",
				Name:       "part",
				Input:      oversizedPayload,
			})),
			payloadLimit,
		},
		"event data":   {newResponse(event), payloadLimit},
		"signal input": {newResponse(signaled), payloadLimit},
		"call input":   {newResponse(called), payloadLimit},
		"output": {
			newResponse(driver.FinishWith(&protocol.CompleteOrchestrationAction{
				OrchestrationStatus: driver.Completed, Result: oversizedPayload,
			})),
			payloadLimit,
		},
		"next input": {
			newResponse(driver.FinishWith(&protocol.CompleteOrchestrationAction{
				OrchestrationStatus: driver.ContinuedAsNew, Result: oversizedPayload,
			})),
			payloadLimit,
		},
		"whole message": {&protocol.OrchestratorResponse{CustomStatus: oversizedMessage}, messageLimit},
	}, func(d *driver.Driver, result *protocol.OrchestratorResponse, limit int) {
		d.StartRun("a")
		result.CompletionToken = d.TakeOrchestrationTask("a").Token
		d.Call("CompleteOrchestratorTask", result)
		assertLimitFailure(d, d.GetRun("a").FailureDetails, limit)
	})
}

func TestOversizedActivityResultFailsTaskOnce(t *testing.T) {
	runOversizedCases(t, map[string]oversized[*protocol.ActivityResponse]{
		"result":        {&protocol.ActivityResponse{Result: oversizedPayload}, payloadLimit},
		"whole message": {&protocol.ActivityResponse{Result: oversizedMessage}, messageLimit},
	}, func(d *driver.Driver, result *protocol.ActivityResponse, limit int) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"))
		result.CompletionToken = d.TakeActivity("work").Token
		d.Call("CompleteActivityTask", result)
		task := d.TakeOrchestrationTask("a").AssertNewEvents("taskFailed(1)")
		task.Complete()
		assertLimitFailure(d, task.GetFirstEvent().GetTaskFailed().FailureDetails, limit)
	})
}

func TestOversizedFailureIsTruncatedAndKeepsItsTypes(t *testing.T) {
	simulateWithLimits(t, func(d *driver.Driver) {
		oversized := &protocol.TaskFailureDetails{
			ErrorType: "Outer", ErrorMessage: "begins " + oversizedPayload.Value, StackTrace: oversizedPayload,
			InnerFailure: &protocol.TaskFailureDetails{ErrorType: "Inner", ErrorMessage: oversizedPayload.Value},
		}
		assertTruncated := func(source string, failure *protocol.TaskFailureDetails) {
			message := failure.GetErrorMessage()
			if failure.SizeVT() > payloadLimit || failure.GetErrorType() != "Outer" || failure.GetInnerFailure().
				GetErrorType() != "Inner" ||
				failure.IsNonRetriable || !strings.HasPrefix(message, "begins é") || !strings.HasSuffix(message,
				"é... [truncated]") {
				d.Errorf("the failure of the %s is %v", source, failure)
			}
		}
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"), driver.CallEntity(2, "@e@1", "op"))
		d.Call("CompleteActivityTask", &protocol.ActivityResponse{
			CompletionToken: d.TakeActivity("work").Token, FailureDetails: oversized,
		})
		task := d.TakeOrchestrationTask("a")
		assertTruncated("activity", task.GetFirstEvent().GetTaskFailed().FailureDetails)
		task.Complete()
		d.Call("CompleteEntityTask", &protocol.EntityBatchResult{
			CompletionToken: d.TakeBatch("@e@1").Token,
			Results:         []*protocol.OperationResult{protocol.NewFailureResult(oversized)},
		})
		task = d.TakeOrchestrationTask("a")
		assertTruncated("operation", task.GetFirstEvent().GetEntityOperationFailed().FailureDetails)
		task.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.Failed, FailureDetails: oversized,
		}))
		assertTruncated("run", d.GetRun("a").FailureDetails)
	})
}

func TestOversizedEntityResultFailsOperationOnceAndKeepsState(t *testing.T) {
	done := []*protocol.OperationResult{protocol.NewSuccessResult(nil)}
	runOversizedCases(t, map[string]oversized[*protocol.EntityBatchResult]{
		"state": {&protocol.EntityBatchResult{Results: done, EntityState: oversizedPayload}, payloadLimit},
		"result": {
			&protocol.EntityBatchResult{
				Results: []*protocol.OperationResult{protocol.NewSuccessResult(oversizedPayload)},
			},
			payloadLimit,
		},
		"signal": {&protocol.EntityBatchResult{Results: done, Actions: []*protocol.OperationAction{
			driver.NewSignalAction(&protocol.SendSignalAction{InstanceId: "@e@2", Name: "op", Input: oversizedPayload}),
		}}, payloadLimit},
		"whole message": {&protocol.EntityBatchResult{Results: done, EntityState: oversizedMessage}, messageLimit},
	}, func(d *driver.Driver, result *protocol.EntityBatchResult, limit int) {
		d.CreateEntity("@e@1", "1")
		d.StartAndComplete("a", driver.CallEntity(1, "@e@1", "grow"))
		result.CompletionToken = d.TakeBatch("@e@1").Token
		d.Call("CompleteEntityTask", result)
		task := d.TakeOrchestrationTask("a").AssertNewEvents("entityOperationFailed")
		task.Complete()
		assertLimitFailure(d, task.GetFirstEvent().GetEntityOperationFailed().FailureDetails, limit)
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").GetSerializedState(), driver.NewPayload("1"))
	})
}

func TestOversizedBatchIsSplitToIsolateFailingOperation(t *testing.T) {
	simulateWithLimits(t, func(d *driver.Driver) {
		d.Signal("@e@1", "good", "grow", "fine")
		d.TakeBatch("@e@1").AssertOperations("good grow fine").Complete(oversizedPayload)
		d.Signal("@e@1", "x", "y")
		d.TakeBatch("@e@1").AssertOperations("good").Complete(driver.NewPayload("1"))
		d.TakeBatch("@e@1").AssertOperations("grow").Complete(oversizedPayload)
		last := d.TakeBatch("@e@1").AssertOperations("fine")
		testbed.AssertProtoEqual(d, last.EntityState, driver.NewPayload("1"))
		last.Complete(driver.NewPayload("2"))
		d.TakeBatch("@e@1").AssertOperations("x y")
	})
}

func TestHistoryAboveLimitFailsRun(t *testing.T) {
	simulateWithLimits(t, func(d *driver.Driver) {
		d.StartAndComplete("a")
		for range historyLimit / payloadLimit {
			d.AssertStatus(driver.Running, "a")
			d.Call("RaiseEvent", &protocol.RaiseEventRequest{InstanceId: "a", Name: "go", Input: maxPayload})
			d.TakeOrchestrationTask("a").Complete()
		}
		assertLimitFailure(d, d.GetRun("a").FailureDetails, historyLimit)
	})
}

func TestChunksAboveHistoryLimitFailRunOnce(t *testing.T) {
	simulateWithLimits(t, func(d *driver.Driver) {
		d.StartRun("a")
		task := d.TakeOrchestrationTask("a")
		for i := range int32(historyLimit / payloadLimit) {
			d.Call("CompleteOrchestratorTask",
				task.NewChunk(i, true,
					driver.ScheduleActivityWith(i, &protocol.ScheduleTaskAction{Name: "work", Input: maxPayload})))
		}
		assertLimitFailure(d, d.GetRun("a").FailureDetails, historyLimit)
	})
}
