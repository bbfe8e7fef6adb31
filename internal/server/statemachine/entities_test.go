package statemachine_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestSignalsRunInOrderOneBatchAtATime(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.Signal("@e@1", "First")
		first := d.TakeBatch("@e@1").AssertOperations("First")
		testbed.AssertProtoEqual(d, first.EntityState, nil)
		d.Signal("@e@1", "c", "b", "a")
		d.AssertPending("")
		first.Complete(driver.NewPayload("1"))

		testbed.AssertProtoEqual(d, d.GetEntity("@e@1"), &protocol.EntityMetadata{
			InstanceId:       "@e@1",
			LastModifiedTime: driver.FromNow(0),
			BacklogQueueSize: 3,
			SerializedState:  driver.NewPayload("1"),
		})
		testbed.AssertProtoEqual(d, d.TakeBatch("@e@1").AssertOperations("c b a").EntityState, driver.NewPayload("1"))
	})
}

func TestRepeatedSignalRunsOnceWithGUIDRequestID(t *testing.T) {
	driver.SimulateCases(t, map[string]string{
		"a GUID": driver.NewGUID(1), "other text": "order-17",
	}, func(d *driver.Driver, id string) {
		for _, entity := range []string{"@e@1", "@e@1", "@e@2"} {
			d.Call("SignalEntity", &protocol.SignalEntityRequest{InstanceId: entity, Name: "add", RequestId: id})
		}
		d.TakeBatch("@e@1").AssertOperations("add").Complete(nil)
		d.AssertPending("@e@2")
	})
}

func TestMessagesFromOrchestrationsAreNotDeduplicated(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.SignalEntity(1, "@e@1", "add"), driver.Finish(driver.ContinuedAsNew))
		d.TakeBatch("@e@1").Complete(nil)
		d.TakeOrchestrationTask("a").Complete(driver.SignalEntity(1, "@e@1", "add"))
		d.TakeBatch("@e@1").AssertOperations("add")
	})
}

func TestScheduledSignalDoesNotBlockQueue(t *testing.T) {
	driver.SimulateCases(t, map[string]func(*driver.Driver){
		"from a client": func(d *driver.Driver) {
			d.Call("SignalEntity", &protocol.SignalEntityRequest{
				InstanceId:    "@e@1",
				Name:          "later",
				ScheduledTime: driver.FromNow(time.Hour),
			})
		},
		"from an orchestration": func(d *driver.Driver) {
			later := driver.SignalEntity(1, "@e@1", "later")
			later.GetSendEntityMessage().GetEntityOperationSignaled().ScheduledTime = driver.FromNow(time.Hour)
			d.StartAndComplete("a", later, driver.Finish(driver.Completed))
		},
		"from the entity itself": func(d *driver.Driver) {
			d.Signal("@e@1", "plan")
			d.TakeBatch("@e@1").Complete(nil, driver.NewSignalAction(&protocol.SendSignalAction{
				InstanceId:    "@e@1",
				Name:          "later",
				ScheduledTime: driver.FromNow(time.Hour),
			}))
		},
	}, func(d *driver.Driver, schedule func(*driver.Driver)) {
		schedule(d)
		d.Signal("@e@1", "now")
		d.TakeBatch("@e@1").AssertOperations("now").Complete(nil)
		d.AdvanceTime(time.Hour - time.Second)
		d.AssertPending("")
		d.AdvanceTime(time.Second)
		d.TakeBatch("@e@1").AssertOperations("later")
	})
}

func TestEntityCallsIdentifyCallerAndMatchResultsByIndex(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.SignalEntity(1, "@e@1", "add"), driver.CallEntity(2, "@e@1", "get"),
			driver.CallEntity(3, "@e@1", "bad"))
		b := d.TakeBatch("@e@1").AssertOperations("add get bad")
		testbed.AssertProtoEqual(d, b.OperationRequests[0].GetEntityOperationSignaled(),
			&protocol.EntityOperationSignaledEvent{RequestId: driver.NewGUID(1), Operation: "add"})
		testbed.AssertProtoEqual(d, b.OperationRequests[1].GetEntityOperationCalled(),
			&protocol.EntityOperationCalledEvent{
				RequestId:         driver.NewGUID(2),
				Operation:         "get",
				ParentInstanceId:  driver.NewPayload("a"),
				ParentExecutionId: d.GetRun("a").ExecutionId,
			})
		d.Call("CompleteEntityTask", &protocol.EntityBatchResult{
			CompletionToken: b.Token, Results: []*protocol.OperationResult{
				protocol.NewFailureResult(driver.SampleFailure), protocol.NewSuccessResult(driver.NewPayload("7")),
				protocol.NewFailureResult(nil),
			},
		})

		task := d.TakeOrchestrationTask("a").AssertNewEvents("entityOperationCompleted entityOperationFailed")
		testbed.AssertProtoEqual(d, task.GetFirstEvent().GetEntityOperationCompleted(),
			&protocol.EntityOperationCompletedEvent{RequestId: driver.NewGUID(2), Output: driver.NewPayload("7")})
		failure := task.NewEvents[2].GetEntityOperationFailed()
		testbed.AssertEqual(d, failure.RequestId, driver.NewGUID(3))
		testbed.AssertEqual(d, failure.FailureDetails != nil, true)
		d.AssertPending("")
	})
}

func TestEntityMessageEventsKeepReplayFields(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Lock("@E@2", "@E@1"), driver.SignalEntity(1, "@E@3", "add"),
			driver.CallEntity(2, "@E@1", "get"), driver.Unlock(3, "@E@1"))
		events := d.GetHistory("a")[2:]
		d.AssertEvents(events,
			"entityLockRequested#0 entityOperationSignaled#1 entityOperationCalled#2 entityUnlockSent#3")
		testbed.AssertProtoEqual(d, events[0].GetEntityLockRequested(), &protocol.EntityLockRequestedEvent{
			CriticalSectionId: driver.CriticalSectionID, LockSet: []string{"@E@2", "@E@1"},
		})
		testbed.AssertProtoEqual(d, events[1].GetEntityOperationSignaled().TargetInstanceId, driver.NewPayload("@E@3"))
		testbed.AssertProtoEqual(d, events[2].GetEntityOperationCalled().TargetInstanceId, driver.NewPayload("@E@1"))
		testbed.AssertProtoEqual(d, events[3].GetEntityUnlockSent().TargetInstanceId, driver.NewPayload("@E@1"))
	})
}

func TestCallToInvalidEntityIDFailsOnlyThatCall(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.CallEntity(1, "@e@"+strings.Repeat("k", 98), "get"))
		testbed.AssertContains(d,
			d.TakeOrchestrationTask("a").GetFirstEvent().GetEntityOperationFailed().GetFailureDetails().
				GetErrorMessage(), "101", "100")
	})
}

func TestOperationsWithoutResultAreRequeuedAtHead(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.Signal("@e@1", "a", "b", "c")
		short := d.TakeBatch("@e@1").AssertOperations("a b c").NewResult(driver.NewPayload("1"))
		d.Signal("@e@1", "d")
		short.Results = short.Results[:1]
		d.Call("CompleteEntityTask", short)
		testbed.AssertProtoEqual(d, d.TakeBatch("@e@1").AssertOperations("b c d").EntityState, driver.NewPayload("1"))
	})
}

func TestInvalidBatchResultKeepsStateAndIsRedelivered(t *testing.T) {
	driver.SimulateCases(t, map[string]*protocol.EntityBatchResult{
		"a failure of the worker": {FailureDetails: driver.SampleFailure},
		"no results":              {},
		"too many results": {
			Results: []*protocol.OperationResult{protocol.NewSuccessResult(nil), protocol.NewSuccessResult(nil)},
		},
	}, func(d *driver.Driver, invalidResult *protocol.EntityBatchResult) {
		d.CreateEntity("@e@1", "1")
		d.StartAndComplete("a", driver.CallEntity(1, "@e@1", "get"))
		invalidResult.CompletionToken = d.TakeBatch("@e@1").Token
		d.Call("CompleteEntityTask", invalidResult)
		d.AssertPending("")
		d.AdvanceTime(time.Second)
		testbed.AssertProtoEqual(d, d.TakeBatch("@e@1").AssertOperations("get").EntityState, driver.NewPayload("1"))
	})
}

func TestAbsentStateDeletesEntity(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.CreateEntity("@e@1", "1")
		d.Signal("@e@1", "delete")
		d.TakeBatch("@e@1").Complete(nil)
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1"), nil)
		testbed.AssertEqual(d, listEntityPages(d, &protocol.EntityQuery{IncludeTransient: true}), "")
		testbed.AssertProtoEqual(d, d.Invoke[emptypb.Empty]("CleanEntityStorage", new(emptypb.Empty)),
			new(emptypb.Empty))
		d.Signal("@e@1", "add")
		testbed.AssertProtoEqual(d, d.TakeBatch("@e@1").EntityState, nil)
	})
}

func TestEntitySignalsAreSentInOrderBeforeReplies(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.CallEntity(1, "@e@1", "forward"))
		first, second := driver.NewSignalAction(&protocol.SendSignalAction{
			InstanceId: "@E@2", Name: "first",
		}), driver.NewSignalAction(&protocol.SendSignalAction{
			InstanceId: "@e@2", Name: "second",
		})
		first.Id, second.Id = 5, 0
		d.TakeBatch("@e@1").Complete(nil, first, second)
		d.AssertPending("@e@2 a")
		d.TakeBatch("@e@2").AssertOperations("first second")
	})
}

func TestEntityStartWithLiveOrInvalidIDDropsOnlyThatStart(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("live")
		d.Signal("@e@1", "launch")
		d.TakeBatch("@e@1").Complete(driver.NewPayload("1"),
			driver.NewStartAction(&protocol.StartNewOrchestrationAction{InstanceId: "live", Name: "other"}),
			driver.NewStartAction(&protocol.StartNewOrchestrationAction{InstanceId: "@bad", Name: "other"}),
			driver.NewStartAction(&protocol.StartNewOrchestrationAction{
				InstanceId:    "new",
				Name:          "other",
				Version:       driver.NewPayload("2"),
				Input:         driver.NewPayload("in"),
				ScheduledTime: driver.FromNow(time.Hour),
			}))
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").GetSerializedState(), driver.NewPayload("1"))
		d.AssertPending("")
		d.AdvanceTime(time.Hour)
		d.AssertPending("new")
		testbed.AssertProtoEqual(d, d.GetRun("new").Input, driver.NewPayload("in"))
		testbed.AssertProtoEqual(d, d.GetRun("new").Version, driver.NewPayload("2"))
	})
}
