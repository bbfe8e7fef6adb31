package statemachine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func rewindRun(d *driver.Driver, id string) {
	d.Helper()
	d.Call("RewindInstance", driver.NewControlRequest(id))
}

func TestRewindRemovesFailuresAndKeepsSuccessesEveryTime(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "good"))
		d.TakeActivity("good").Complete()
		task := d.TakeOrchestrationTask("a")
		for round := range 2 {
			task.Complete(driver.ScheduleActivity(2, "bad"))
			d.TakeActivity("bad").Fail()
			d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
			before := d.GetRun("a").ExecutionId.Value

			rewindRun(d, "a")
			d.AssertStatus(driver.Running, "a")
			testbed.AssertProtoEqual(d, d.GetRun("a").FailureDetails, nil)
			testbed.AssertProtoEqual(d, d.GetRun("a").CompletedTimestamp, nil)
			d.AssertPending("a")
			task = d.TakeOrchestrationTask("a").AssertNewEvents("")
			d.AssertEvents(task.PastEvents, "orchestratorStarted executionStarted taskScheduled#1 orchestratorStarted taskCompleted(1)"+
				strings.Repeat(" orchestratorStarted", 1+2*round))
			testbed.AssertEqual(d, task.ExecutionId.Value != before, true)
			testbed.AssertProtoEqual(d, task.PastEvents[1].GetExecutionStarted().OrchestrationInstance.ExecutionId,
				task.ExecutionId)
		}
	})
}

func TestRewindRequiresFailedRun(t *testing.T) {
	driver.SimulateCases(t, allStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		if createRunWithStatus(d, "a", status); status == driver.Failed {
			rewindRun(d, "a")
			testbed.AssertProtoEqual(d, d.GetRun("a").Output, nil)
		} else {
			d.AssertRejected(protocol.CodeFailedPrecondition, "RewindInstance", driver.NewControlRequest("a"), status)
		}
	})
}

// failThroughChild fails the run "a" through a failed activity of its child "b".
func failThroughChild(d *driver.Driver) {
	d.StartAndComplete("a", driver.StartChild(1, "fine"),
		driver.StartChildWith(2, &protocol.CreateSubOrchestrationAction{
			InstanceId: "b",
			Name:       "part",
			Input:      driver.NewPayload("in"),
		}))
	d.TakeOrchestrationTask("fine").Complete(driver.Finish(driver.Completed))
	d.TakeOrchestrationTask("a").Complete()
	d.TakeOrchestrationTask("b").Complete(driver.ScheduleActivity(1, "bad"))
	d.TakeActivity("bad").Fail()
	d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Failed))
	d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
}

func TestRewindReachesFailedChildrenOnly(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		failThroughChild(d)
		rewindRun(d, "a")
		d.AssertPending("a b")
		parent, rewound := d.TakeOrchestrationTask("a"), d.TakeOrchestrationTask("b")
		d.AssertEvents(parent.PastEvents, `orchestratorStarted executionStarted subOrchestrationInstanceCreated#1 subOrchestrationInstanceCreated#2
			orchestratorStarted subOrchestrationInstanceCompleted(1) orchestratorStarted`)
		d.AssertEvents(rewound.PastEvents, "orchestratorStarted executionStarted orchestratorStarted")
		parent.Complete()
		rewound.Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("a").AssertNewEvents("subOrchestrationInstanceCompleted(2)")
	})
}

func TestRewindOfChildLeavesParentFailed(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		failThroughChild(d)
		rewindRun(d, "b")
		d.AssertEvents(d.GetHistory("b"), "orchestratorStarted executionStarted orchestratorStarted")
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Completed))
		d.AssertStatus(driver.Failed, "a")
		d.AssertPending("")
	})
}

func TestRewindRestartsPurgedChild(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		failThroughChild(d)
		d.Call("PurgeInstances", driver.NewPurgeRequest("b"))
		rewindRun(d, "a")
		d.TakeOrchestrationTask("a").Complete()
		again := d.TakeOrchestrationTask("b").AssertNewEvents("executionStarted")
		testbed.AssertProtoEqual(d, again.GetFirstEvent().GetExecutionStarted().Input, driver.NewPayload("in"))
		again.Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("a").AssertNewEvents("subOrchestrationInstanceCompleted(2)")
	})
}

// Without the first failure, the timer of the retry would match no action on replay.
func TestRewindKeepsRetriedFailure(t *testing.T) {
	driver.SimulateCases(t, map[string]int32{
		"under the same id, as Python does": 1, "under a new id": 3,
	}, func(d *driver.Driver, retry int32) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "bad"))
		d.TakeActivity("bad").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.CreateTimer(2, 0))
		d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivity(retry, "bad"))
		d.TakeActivity("bad").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
		rewindRun(d, "a")
		d.AssertEvents(d.TakeOrchestrationTask("a").PastEvents, `orchestratorStarted executionStarted taskScheduled#1
			orchestratorStarted taskFailed(1) timerCreated#2 orchestratorStarted timerFired(2) orchestratorStarted`)
	})
}

func TestOutstandingStepsReportToRewoundRun(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "bad"), driver.ScheduleActivity(2, "before"),
			driver.ScheduleActivity(3, "after"), driver.CreateTimer(4, time.Minute), driver.StartChild(5, "b"))
		d.TakeActivity("bad").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
		d.TakeActivity("before").Complete()
		rewindRun(d, "a")

		task := d.TakeOrchestrationTask("a").AssertNewEvents("taskCompleted(2)")
		d.TakeActivity("after").Complete()
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Completed))
		d.AdvanceTime(time.Minute)
		task.Complete()
		d.TakeOrchestrationTask("a").AssertNewEvents("taskCompleted(3) subOrchestrationInstanceCompleted(5) timerFired(4)")
	})
}

func TestRewindRejectsStepFailureInCriticalSection(t *testing.T) {
	driver.SimulateCases(t, map[string][]*protocol.OrchestratorAction{
		"that the server released": {driver.Finish(driver.Failed)},
		"that the SDK released":    {driver.Unlock(2, "@e@1"), driver.Finish(driver.Failed)},
	}, func(d *driver.Driver, last []*protocol.OrchestratorAction) {
		d.StartAndComplete("a", driver.Lock("@e@1"))
		d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivity(1, "bad"))
		d.TakeActivity("bad").Fail()
		d.TakeOrchestrationTask("a").Complete(last...)
		d.AssertRejected(protocol.CodeFailedPrecondition, "RewindInstance", driver.NewControlRequest("a"), "lock")
		d.AssertStatus(driver.Failed, "a")
	})
}

func TestRewindAcceptsLockReleasedBeforeFailure(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Lock("@e@1"))
		d.TakeOrchestrationTask("a").Complete(driver.Unlock(1, "@e@1"), driver.ScheduleActivity(2, "bad"))
		d.TakeActivity("bad").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
		rewindRun(d, "a")
		d.AssertPending("a")
	})
}

// Python and .NET unlock as they fail, so the unlock is in the history though the code never left the section.
func TestRewindRejectsCodeFailureInCriticalSection(t *testing.T) {
	driver.SimulateCases(t, map[string][]*protocol.OrchestratorAction{
		"that the server released": {driver.Finish(driver.Failed)},
		"that the SDK released":    {driver.Unlock(1, "@e@1"), driver.Finish(driver.Failed)},
	}, func(d *driver.Driver, last []*protocol.OrchestratorAction) {
		d.StartAndComplete("a", driver.Lock("@e@1"))
		d.TakeOrchestrationTask("a").Complete(last...)
		d.AssertRejected(protocol.CodeFailedPrecondition, "RewindInstance", driver.NewControlRequest("a"), "lock")
	})
}
