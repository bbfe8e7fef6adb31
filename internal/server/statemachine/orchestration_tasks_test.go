package statemachine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestActivityTimerChildAndCompletionRecordTwelveEvents(t *testing.T) {
	driver.SimulateCases(t, map[string]int32{
		"ids from 0, as in .NET and Java": 0, "ids from 1, as in JavaScript and Python": 1,
	}, func(d *driver.Driver, first int32) {
		d.StartAndComplete("a", driver.ScheduleActivity(first, "work"))
		d.TakeActivity("work").Complete()
		d.TakeOrchestrationTask("a").Complete(driver.CreateTimer(first+1, time.Minute))
		d.AdvanceTime(time.Minute)
		d.TakeOrchestrationTask("a").Complete(driver.StartChild(first+2, "b"))
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Completed))

		history := d.GetHistory("a")
		d.AssertEvents(history, fmt.Sprintf(`
			orchestratorStarted executionStarted taskScheduled#%[1]d
			orchestratorStarted taskCompleted(%[1]d) timerCreated#%[2]d
			orchestratorStarted timerFired(%[2]d) subOrchestrationInstanceCreated#%[3]d
			orchestratorStarted subOrchestrationInstanceCompleted(%[3]d) executionCompleted#9`, first, first+1, first+2))
		testbed.AssertProtoEqual(d, history[11].Timestamp, driver.FromNow(0))
	})
}

func TestPastEventsEqualEventsAsFirstDelivered(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.AdvanceTime(1234567 * time.Nanosecond)
		d.StartRun("a")
		first := d.TakeOrchestrationTask("a")
		d.AdvanceTime(time.Second)
		first.Complete()
		d.RaiseEvent("a", "go")
		testbed.AssertProtoEqual(d, &protocol.HistoryChunk{
			Events: d.TakeOrchestrationTask("a").PastEvents,
		}, &protocol.HistoryChunk{Events: first.NewEvents})
	})
}

func TestExecutionsOfOneIDNeverShareAMillisecond(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		var last int64
		for _, status := range []protocol.OrchestrationStatus{
			driver.ContinuedAsNew, driver.ContinuedAsNew, driver.Completed, driver.Completed,
		} {
			task := d.TakeOrchestrationTask("a")
			now := task.NewEvents[0].Timestamp.AsTime().UnixMilli()
			testbed.AssertEqual(d, now > last, true)
			last = now
			if task.Complete(driver.Finish(status)); status == driver.Completed {
				d.StartRun("a")
			}
		}
	})
}

func TestEventsDuringOrchestrationTaskAreDeliveredInNextTask(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		first := d.TakeOrchestrationTask("a")
		d.RaiseEvent("a", "Zulu")
		d.RaiseEvent("a", "alpha")
		d.AssertPending("")
		first.Complete()
		d.TakeOrchestrationTask("a").AssertNewEvents("eventRaised(Zulu) eventRaised(alpha)")
	})
}

func TestActivityRequestAndScheduledEventKeepActionFields(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivityWith(4, &protocol.ScheduleTaskAction{
			Name:               "Work",
			Version:            driver.NewPayload("2"),
			Input:              driver.NewPayload("{not json"),
			Tags:               map[string]string{"k": "v"},
			ParentTraceContext: driver.SampleTraceContext,
		}))
		request := d.TakeActivity("Work").ActivityRequest
		request.MatchedVersion = ""
		testbed.AssertProtoEqual(d, request, &protocol.ActivityRequest{
			Name:               "Work",
			Version:            driver.NewPayload("2"),
			Input:              driver.NewPayload("{not json"),
			Tags:               map[string]string{"k": "v"},
			ParentTraceContext: driver.SampleTraceContext,
			TaskId:             4,
			OrchestrationInstance: &protocol.OrchestrationInstance{
				InstanceId: "a", ExecutionId: d.GetRun("a").ExecutionId,
			},
		})
		testbed.AssertProtoEqual(d, d.GetHistory("a")[2].GetTaskScheduled(), &protocol.TaskScheduledEvent{
			Name:               "Work",
			Version:            driver.NewPayload("2"),
			Input:              driver.NewPayload("{not json"),
			Tags:               map[string]string{"k": "v"},
			ParentTraceContext: driver.SampleTraceContext,
		})
	})
}

func TestAbsentPayloadStaysDistinctFromEmptyPayload(t *testing.T) {
	driver.SimulateCases(t, map[string]protocol.Payload{
		"absent": nil, "empty": driver.NewPayload(""),
	}, func(d *driver.Driver, payload protocol.Payload) {
		d.Call("StartInstance", &protocol.CreateInstanceRequest{InstanceId: "a", Name: "flow", Input: payload})
		d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivityWith(1,
			&protocol.ScheduleTaskAction{Name: "work", Input: payload}))
		work := d.TakeActivity("work")
		testbed.AssertProtoEqual(d, work.Input, payload)
		d.Call("CompleteActivityTask", &protocol.ActivityResponse{CompletionToken: work.Token, Result: payload})
		last := d.TakeOrchestrationTask("a")
		testbed.AssertProtoEqual(d, last.GetFirstEvent().GetTaskCompleted().Result, payload)
		last.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.Completed, Result: payload,
		}))
		testbed.AssertProtoEqual(d, d.GetRun("a").Input, payload)
		testbed.AssertProtoEqual(d, d.GetRun("a").Output, payload)
	})
}

func TestFailureDetailsArePreservedAndNotRetried(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		failure := &protocol.TaskFailureDetails{
			ErrorType:      "Outer",
			StackTrace:     driver.NewPayload("at work"),
			InnerFailure:   driver.SampleFailure,
			IsNonRetriable: true,
			Properties:     map[string]*structpb.Value{"code": structpb.NewNumberValue(7)},
		}
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"))
		d.Call("CompleteActivityTask", &protocol.ActivityResponse{
			CompletionToken: d.TakeActivity("work").Token,
			Result:          driver.NewPayload("ignored"),
			FailureDetails:  failure,
		})
		last := d.TakeOrchestrationTask("a").AssertNewEvents("taskFailed(1)")
		testbed.AssertProtoEqual(d, last.GetFirstEvent().GetTaskFailed().FailureDetails, failure)
		last.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.Failed, FailureDetails: failure,
		}))
		testbed.AssertProtoEqual(d, d.GetRun("a").FailureDetails, failure)
		d.AdvanceTime(time.Hour)
		d.AssertPending("")
	})
}

func TestPythonMayReuseActionIDForEachRetry(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"))
		for range 2 {
			d.TakeActivity("work").Fail()
			d.TakeOrchestrationTask("a").AssertNewEvents("taskFailed(1)").Complete(driver.ScheduleActivity(1, "work"))
		}
		d.TakeActivity("work").Complete()
		last := d.TakeOrchestrationTask("a").AssertNewEvents("taskCompleted(1)")
		testbed.AssertEqual(d, strings.Count(driver.FormatEvents(last.PastEvents), "taskScheduled#1"), 3)
	})
}

func TestTimerFiresExactlyAtFireAt(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		past := driver.CreateTimer(2, -time.Hour)
		d.StartAndComplete("a", driver.CreateTimer(1, time.Hour), past)
		first := d.TakeOrchestrationTask("a").AssertNewEvents("timerFired(2)")
		testbed.AssertProtoEqual(d, first.GetFirstEvent().GetTimerFired().FireAt, past.GetCreateTimer().FireAt)
		first.Complete()
		d.AdvanceTime(time.Hour - time.Nanosecond)
		d.AssertPending("")
		d.AdvanceTime(time.Nanosecond)
		d.TakeOrchestrationTask("a").AssertNewEvents("timerFired(1)")
	})
}

func TestActionsSentWithCompletionTakeEffect(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("listener")
		d.StartAndComplete("a", driver.SendEvent(1, "listener", "Done"), driver.SignalEntity(2, "@log@1", "note"),
			driver.ScheduleActivity(3, "work"), driver.StartChild(4, "b"), driver.Finish(driver.Completed))
		d.AssertPending("@log@1 b listener work")
		d.TakeOrchestrationTask("listener").AssertNewEvents("eventRaised(Done)")
		testbed.AssertProtoEqual(d, d.GetHistory("a")[2].GetEventSent(),
			&protocol.EventSentEvent{InstanceId: "listener", Name: "Done"})

		d.TakeActivity("work").Complete()
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Completed))
		d.AssertPending("@log@1")
	})
}

func TestFirstCompletionWinsUnlessTerminateFollowsContinueAsNew(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Finish(driver.Completed), driver.Finish(driver.Failed))
		d.AssertStatus(driver.Completed, "a")
		d.StartAndComplete("b", driver.Finish(driver.ContinuedAsNew), driver.Finish(driver.Terminated))
		d.AssertStatus(driver.Terminated, "b")
	})
}

func TestCompletionWithoutOtherActionsFailsRun(t *testing.T) {
	driver.SimulateCases(t, map[string]int32{
		"JavaScript and Python": -1, ".NET and Java": 0,
	}, func(d *driver.Driver, id int32) {
		failure := driver.Finish(driver.Failed)
		failure.Id = id
		d.StartAndComplete("a", failure)
		d.AssertStatus(driver.Failed, "a")
		testbed.AssertEqual(d, d.GetRun("a").FailureDetails != nil, true)
	})
}

func TestInvalidActionFailsRunOnce(t *testing.T) {
	driver.SimulateCases(t, map[string]*protocol.OrchestratorAction{
		"an unknown action":        {Id: 1},
		"a nameless activity":      driver.ScheduleActivity(1, ""),
		"a live status as the end": driver.Finish(driver.Suspended),
		"a signal to a run":        driver.SignalEntity(1, "b", "op"),
		"a lock on a run":          driver.Lock("b"),
		"an event to an entity":    driver.SendEvent(1, "@e@1", "op"),
	}, func(d *driver.Driver, invalid *protocol.OrchestratorAction) {
		d.StartAndComplete("a", driver.ScheduleActivity(2, "work"), invalid)
		d.AssertStatus(driver.Failed, "a")
		d.AdvanceTime(time.Hour)
		d.AssertPending("")
	})
}

func TestEachOrchestrationTaskOverwritesCustomStatus(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a")
		set := func(custom protocol.Payload, actions ...*protocol.OrchestratorAction) protocol.Payload {
			d.RaiseEvent("a", "go")
			response := d.TakeOrchestrationTask("a").NewResponse(actions...)
			response.CustomStatus = custom
			d.Call("CompleteOrchestratorTask", response)
			return d.GetRun("a").CustomStatus
		}
		for _, empty := range []protocol.Payload{nil, driver.NewPayload("")} { // Java sends the second
			testbed.AssertProtoEqual(d, set(driver.NewPayload("busy")), driver.NewPayload("busy"))
			testbed.AssertProtoEqual(d, set(empty), nil)
		}
		testbed.AssertProtoEqual(d, set(driver.NewPayload("done"), driver.Finish(driver.Completed)),
			driver.NewPayload("done"))
	})
}

func TestTraceContextPersistsUntilExecutionEnds(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		span := &protocol.OrchestrationTraceContext{SpanId: driver.NewPayload("span"), SpanStartTime: driver.FromNow(0)}
		d.StartRun("a")
		response := d.TakeOrchestrationTask("a").NewResponse()
		response.OrchestrationTraceContext = span
		d.Call("CompleteOrchestratorTask", response)
		d.RaiseAndComplete("a")
		d.RaiseEvent("a", "go")
		last := d.TakeOrchestrationTask("a")
		testbed.AssertProtoEqual(d, last.OrchestrationTraceContext, span)
		last.Complete(driver.Finish(driver.ContinuedAsNew))
		testbed.AssertProtoEqual(d, d.TakeOrchestrationTask("a").OrchestrationTraceContext, nil)
	})
}
