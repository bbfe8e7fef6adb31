package statemachine_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestSuspendedRunGetsNoOrchestrationTaskWhileStepsContinue(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"), driver.CreateTimer(2, time.Minute))
		d.Call("SuspendInstance", &protocol.RunControlRequest{InstanceId: "a", Reason: driver.NewPayload("lunch")})
		d.AssertStatus(driver.Suspended, "a")
		d.TakeActivity("work").Complete()
		d.AdvanceTime(time.Hour)
		d.AssertPending("")

		d.Call("ResumeInstance", &protocol.RunControlRequest{InstanceId: "a", Reason: driver.NewPayload("back")})
		d.AssertStatus(driver.Running, "a")
		events := d.TakeOrchestrationTask("a").
			AssertNewEvents("taskCompleted(1) timerFired(2) executionSuspended executionResumed").NewEvents
		testbed.AssertProtoEqual(d, events[3].GetExecutionSuspended().Input, driver.NewPayload("lunch"))
		testbed.AssertProtoEqual(d, events[4].GetExecutionResumed().Input, driver.NewPayload("back"))
	})
}

// Python fails on a stray resume, and applies a second suspend after the resume.
func TestRedundantSuspendAndResumeProduceNoEvents(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a")
		for _, method := range []string{
			"ResumeInstance", "SuspendInstance", "SuspendInstance", "ResumeInstance", "ResumeInstance",
		} {
			d.Call(method, driver.NewControlRequest("a"))
		}
		d.TakeOrchestrationTask("a").AssertNewEvents("executionSuspended executionResumed").Complete()
		d.AssertPending("")
	})
}

func TestOrchestrationTaskInFlightAtSuspendIsRedeliveredAfterResume(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		inFlight := d.TakeOrchestrationTask("a")
		d.Call("SuspendInstance", driver.NewControlRequest("a"))
		inFlight.Complete(driver.ScheduleActivity(1, "work"), driver.Finish(driver.ContinuedAsNew))
		d.AssertPending("")
		d.AssertStatus(driver.Suspended, "a")
		d.Call("ResumeInstance", driver.NewControlRequest("a"))
		d.TakeOrchestrationTask("a").AssertNewEvents("executionStarted executionSuspended executionResumed")
	})
}

func TestTerminateNeedsNoWorker(t *testing.T) {
	driver.SimulateCases(t, map[string]protocol.OrchestrationStatus{
		"pending": driver.Pending, "running": driver.Running, "suspended": driver.Suspended,
	}, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		createRunWithStatus(d, "a", status)
		d.DisconnectWorker()
		d.Call("TerminateInstance", &protocol.TerminateRequest{InstanceId: "a", Output: driver.NewPayload("why")})
		d.AssertStatus(driver.Terminated, "a")
		testbed.AssertProtoEqual(d, d.GetRun("a").Output, driver.NewPayload("why"))
		history := d.GetHistory("a")
		d.AssertEvents(history[:2], "orchestratorStarted executionStarted")
		d.AssertEvents(history[len(history)-2:], "executionTerminated executionCompleted")
		d.AssertPending("")
	})
}

func TestTerminateOverridesConcurrentContinueAsNew(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		last := d.TakeOrchestrationTask("a")
		d.Terminate("a")
		last.Complete(driver.Finish(driver.ContinuedAsNew))
		d.AssertStatus(driver.Terminated, "a")
		d.AssertPending("")
	})
}

func TestTerminateCancelsUndeliveredActivities(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.DefaultWorker = d.ConnectWorker(&protocol.GetWorkItemsRequest{MaxConcurrentActivityWorkItems: 1})
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"), driver.ScheduleActivity(2, "work"))
		started := d.TakeActivity("work")
		d.Terminate("a")
		started.Complete()
		d.AssertPending("")
	})
}

// startRunTree starts the run "a" with the children "live" and "done", each of which has a running child. The run
// "unrelated" has an id that "a" also requested for a child.
func startRunTree(d *driver.Driver) {
	d.StartAndComplete("unrelated")
	d.StartAndComplete("a", driver.StartChild(1, "live"), driver.StartChild(2, "done"),
		driver.StartChild(3, "unrelated"))
	d.TakeOrchestrationTask("live").Complete(driver.StartChild(1, "live/child"))
	d.TakeOrchestrationTask("done").Complete(driver.StartChild(1, "done/child"), driver.Finish(driver.Completed))
	d.TakeOrchestrationTask("live/child").Complete()
	d.TakeOrchestrationTask("done/child").Complete()
}

func TestRecursiveTerminateEndsOnlyLiveDescendants(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		startRunTree(d)
		d.Call("TerminateInstance", &protocol.TerminateRequest{InstanceId: "a", Recursive: true})
		d.AssertStatus(driver.Terminated, "a", "live", "live/child", "done/child")
		d.AssertStatus(driver.Completed, "done")
		d.AssertStatus(driver.Running, "unrelated")
	})
}

func TestNonRecursiveTerminateKeepsChildren(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		startRunTree(d)
		d.Terminate("a")
		d.AssertStatus(driver.Running, "live", "live/child", "done/child")
		d.RaiseAndComplete("live", driver.Finish(driver.Completed))
		d.AssertStatus(driver.Completed, "live")
	})
}

func TestForcedTerminateReturnsSkippedIDs(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("live")
		d.StartAndComplete("done", driver.Finish(driver.Completed))
		acquireLock(d, "holder", "@e@1")
		r := d.Invoke[protocol.SkipGracefulOrchestrationTerminationsResponse]("SkipGracefulOrchestrationTerminations",
			&protocol.SkipGracefulOrchestrationTerminationsRequest{
				InstanceBatch: driver.NewInstanceBatch("live", "done", "missing", "@e@1", "holder"),
			})
		testbed.AssertEqual(d, strings.Join(r.UnterminatedInstanceIds, " "), "done missing @e@1 holder")
		d.AssertStatus(driver.Terminated, "live")
		d.AssertStatus(driver.Running, "holder")
	})
}

var controlRequests = map[string]proto.Message{
	"RaiseEvent":        &protocol.RaiseEventRequest{InstanceId: "a", Name: "go"},
	"TerminateInstance": &protocol.TerminateRequest{InstanceId: "a"},
	"SuspendInstance":   driver.NewControlRequest("a"),
	"ResumeInstance":    driver.NewControlRequest("a"),
}

func TestControlCommandsOnFinishedRunAreNoOps(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Finish(driver.Completed))
		before := d.GetRun("a")
		d.AdvanceTime(time.Second)
		for method, request := range controlRequests {
			d.Call(method, request)
		}
		testbed.AssertProtoEqual(d, d.GetRun("a"), before)
		d.AssertPending("")
	})
}

func TestUnknownRunIsNotFoundExceptByReads(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for method, request := range controlRequests {
			d.AssertRejected(protocol.CodeNotFound, method, request)
		}
		for _, method := range []string{
			"RewindInstance", "RestartInstance", "WaitForInstanceStart", "WaitForInstanceCompletion",
		} {
			// The id is field 1 in all of them.
			d.AssertRejected(protocol.CodeNotFound, method, driver.NewControlRequest("a"))
		}
		d.AssertNotFound("a")
		d.AssertEvents(d.GetHistory("a"), "")
	})
}

func TestWaitsBlockUntilStartAndCompletion(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		started, ended := d.StartWait("WaitForInstanceStart", "a"), d.StartWait("WaitForInstanceCompletion", "a")
		d.AdvanceTime(time.Hour)
		testbed.AssertProtoEqual(d, started(), nil)
		d.TakeOrchestrationTask("a").Complete()
		testbed.AssertProtoEqual(d, started(), d.GetRun("a"))

		d.Call("SuspendInstance", driver.NewControlRequest("a"))
		testbed.AssertProtoEqual(d, ended(), nil)
		d.Terminate("a")
		testbed.AssertProtoEqual(d, ended(), d.GetRun("a"))
		testbed.AssertProtoEqual(d, d.StartWait("WaitForInstanceCompletion", "a")(), d.GetRun("a"))
	})
}
