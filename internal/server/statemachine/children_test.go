package statemachine_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestChildRecordsParentAndInheritsTags(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId: "a",
			Name:       "flow",
			Version:    driver.NewPayload("1"),
			Tags:       map[string]string{"inherited": "a", "own": "a"},
		})
		parent := d.TakeOrchestrationTask("a")
		parent.Complete(driver.StartChildWith(3, &protocol.CreateSubOrchestrationAction{
			InstanceId:         "a:0003",
			Name:               "part",
			Version:            driver.NewPayload("2"),
			Input:              driver.NewPayload("in"),
			Tags:               map[string]string{"own": "b"},
			ParentTraceContext: driver.SampleTraceContext,
		}))
		first := d.TakeOrchestrationTask("a:0003")
		testbed.AssertProtoEqual(d, first.GetFirstEvent().GetExecutionStarted(), &protocol.ExecutionStartedEvent{
			Name:               "part",
			Version:            driver.NewPayload("2"),
			Input:              driver.NewPayload("in"),
			Tags:               map[string]string{"inherited": "a", "own": "b"},
			ParentTraceContext: driver.SampleTraceContext,
			OrchestrationInstance: &protocol.OrchestrationInstance{
				InstanceId: "a:0003", ExecutionId: first.ExecutionId,
			},
			ParentInstance: &protocol.ParentInstanceInfo{
				TaskScheduledId: 3, Name: driver.NewPayload("flow"), Version: driver.NewPayload("1"),
				OrchestrationInstance: &protocol.OrchestrationInstance{
					InstanceId: "a", ExecutionId: parent.ExecutionId,
				},
			},
		})
		testbed.AssertProtoEqual(d, d.GetRun("a:0003").ParentInstanceId, driver.NewPayload("a"))
		testbed.AssertEqual(d, d.GetRun("a").Tags["own"], "a")

		first.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.Completed, Result: driver.NewPayload("out"),
		}))
		testbed.AssertProtoEqual(d, d.TakeOrchestrationTask("a").GetFirstEvent().GetSubOrchestrationInstanceCompleted(),
			&protocol.SubOrchestrationInstanceCompletedEvent{TaskScheduledId: 3, Result: driver.NewPayload("out")})
	})
}

func TestChildFailureReachesParentWithDetails(t *testing.T) {
	driver.SimulateCases(t, map[string]func(*driver.Driver){
		"it fails": func(d *driver.Driver) {
			d.StartAndComplete("a", driver.StartChild(1, "b"))
			d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Failed))
		},
		"it is terminated": func(d *driver.Driver) {
			d.StartAndComplete("a", driver.StartChild(1, "b"))
			d.Terminate("b")
		},
		"it is replaced": func(d *driver.Driver) {
			d.StartAndComplete("a", driver.StartChild(1, "b"))
			d.Call("StartInstance", driver.NewReplaceRequest("b", driver.Pending, driver.Terminated))
		},
		"its id is live": func(d *driver.Driver) {
			d.StartAndComplete("b")
			d.StartAndComplete("a", driver.StartChild(1, "b"))
		},
		"it is its parent":  func(d *driver.Driver) { d.StartAndComplete("a", driver.StartChild(1, "a")) },
		"its id is invalid": func(d *driver.Driver) { d.StartAndComplete("a", driver.StartChild(1, "@b@1")) },
		"its id is long": func(d *driver.Driver) {
			d.StartAndComplete("a", driver.StartChild(1, strings.Repeat("b", 257)))
		},
	}, func(d *driver.Driver, causeFailure func(*driver.Driver)) {
		causeFailure(d)
		report := d.TakeOrchestrationTask("a").AssertNewEvents("subOrchestrationInstanceFailed(1)").
			GetFirstEvent().GetSubOrchestrationInstanceFailed()
		testbed.AssertEqual(d, report.FailureDetails.GetErrorMessage() != "", true)
	})
}

func TestChildRetryReusesInstanceID(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.StartChild(1, "b"))
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Failed))
		d.TakeOrchestrationTask("a").Complete(driver.StartChild(1, "b"))
		d.TakeOrchestrationTask("b").AssertNewEvents("executionStarted").Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("a").AssertNewEvents("subOrchestrationInstanceCompleted(1)")
	})
}

func TestContinueAsNewKeepsIdentityAndNotifiesNoWaiter(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.StartChildWith(1, &protocol.CreateSubOrchestrationAction{
			InstanceId:         "b",
			Name:               "part",
			Version:            driver.NewPayload("1"),
			Tags:               map[string]string{"k": "v"},
			ParentTraceContext: driver.SampleTraceContext,
		}))
		first, waiter := d.TakeOrchestrationTask("b"), d.StartWait("WaitForInstanceCompletion", "b")
		first.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.ContinuedAsNew,
			Result:              driver.NewPayload("next"),
			NewVersion:          driver.NewPayload("2"),
		}))
		d.AssertStatus(driver.Running, "b")
		d.AssertPending("b")
		testbed.AssertProtoEqual(d, waiter(), nil)

		second, expected := d.TakeOrchestrationTask("b"), first.GetFirstEvent().GetExecutionStarted()
		d.AssertEvents(second.PastEvents, "")
		testbed.AssertEqual(d, second.ExecutionId.Value != first.ExecutionId.Value, true)
		expected.Input = driver.NewPayload("next")
		expected.Version = driver.NewPayload("2")
		expected.OrchestrationInstance.ExecutionId = second.ExecutionId
		testbed.AssertProtoEqual(d, second.GetFirstEvent().GetExecutionStarted(), expected)

		second.Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("a").AssertNewEvents("subOrchestrationInstanceCompleted(1)")
		testbed.AssertEqual(d, waiter().GetOrchestrationStatus(), driver.Completed)
	})
}

func TestCarryoverEventsPrecedeUndeliveredEvents(t *testing.T) {
	unstamped := &protocol.HistoryEvent{
		Timestamp: new(timestamppb.Timestamp),
		Event:     &protocol.HistoryEvent_EventRaised{EventRaised: &protocol.EventRaisedEvent{Name: "seen"}},
	}
	driver.SimulateCases(t, map[string][]*protocol.OrchestratorAction{
		"in the completion, as JavaScript does": {
			driver.FinishWith(&protocol.CompleteOrchestrationAction{
				OrchestrationStatus: driver.ContinuedAsNew, CarryoverEvents: []*protocol.HistoryEvent{unstamped},
			}),
		},
		"sent to itself, as .NET does": {
			driver.SendEvent(1, "a", "seen"), driver.Finish(driver.ContinuedAsNew),
		},
		"sent to itself after the completion": {
			driver.Finish(driver.ContinuedAsNew), driver.SendEvent(driver.FinishActionID+1, "a", "seen"),
		},
	}, func(d *driver.Driver, actions []*protocol.OrchestratorAction) {
		d.StartRun("a")
		last := d.TakeOrchestrationTask("a")
		d.RaiseEvent("a", "unseen")
		last.Complete(actions...)
		d.TakeOrchestrationTask("a").AssertNewEvents("executionStarted eventRaised(seen) eventRaised(unseen)")
	})
}

func TestResultsForEarlierExecutionAreDropped(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "late"), driver.CreateTimer(2, time.Minute),
			driver.StartChild(3, "b"), driver.CallEntity(4, "@e@1", "get"), driver.ScheduleActivity(5, "unseen"))
		d.RaiseEvent("a", "go")
		last := d.TakeOrchestrationTask("a")
		d.TakeActivity("unseen").Complete()
		last.Complete(driver.Finish(driver.ContinuedAsNew))
		d.TakeOrchestrationTask("a").AssertNewEvents("executionStarted").Complete()

		d.TakeActivity("late").Complete()
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Completed))
		d.TakeBatch("@e@1").Complete(nil)
		d.AdvanceTime(time.Hour)
		d.AssertPending("")
	})
}
