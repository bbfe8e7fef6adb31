package statemachine_test

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
)

// failWithActivityError ends a run with the failure of its activity.
func failWithActivityError() *protocol.OrchestratorAction {
	return driver.FinishWith(&protocol.CompleteOrchestrationAction{
		OrchestrationStatus: driver.Failed, FailureDetails: driver.SampleFailure,
	})
}

func TestInferredRewindKeepsAFailureThatAnEventHandled(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "first"))
		d.TakeActivity("first").Fail()
		d.TakeOrchestrationTask("a").Complete()
		d.RaiseAndComplete("a", driver.ScheduleActivity(2, "second"))
		d.TakeActivity("second").Fail()
		d.TakeOrchestrationTask("a").Complete(failWithActivityError())
		rewindRun(d, "a")
		d.AssertEvents(d.TakeOrchestrationTask("a").PastEvents, `orchestratorStarted executionStarted taskScheduled#1
			orchestratorStarted taskFailed(1) orchestratorStarted eventRaised(wake) orchestratorStarted`)
	})
}

func TestInferredRewindRepeatsTheLastAttemptOfEachStepOfAFanOut(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "x"), driver.ScheduleActivity(2, "y"))
		d.TakeActivity("x").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.CreateTimer(3, time.Second))
		d.TakeActivity("y").Fail()
		d.TakeOrchestrationTask("a").Complete(driver.CreateTimer(4, time.Minute))
		d.AdvanceTime(time.Second)
		d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivity(5, "x"))
		d.TakeActivity("x").Fail()
		d.TakeOrchestrationTask("a").Complete()
		d.AdvanceTime(time.Minute)
		d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivity(6, "y"))
		d.TakeActivity("y").Fail()
		d.TakeOrchestrationTask("a").Complete(failWithActivityError())
		rewindRun(d, "a")
		d.AssertEvents(d.TakeOrchestrationTask("a").
			PastEvents, `orchestratorStarted executionStarted taskScheduled#1 taskScheduled#2
			orchestratorStarted taskFailed(1) timerCreated#3 orchestratorStarted taskFailed(2) timerCreated#4
			orchestratorStarted timerFired(3) orchestratorStarted orchestratorStarted timerFired(4) orchestratorStarted`)
	})
}

func TestInferredRewindThatWouldFailAgainIsRejectedForTheGoSDK(t *testing.T) {
	type testCase struct {
		failRun func(*driver.Driver)
		reason  string
	}
	driver.SimulateCases(t, map[string]testCase{
		"wait that timed out": {reason: "nothing to repeat", failRun: func(d *driver.Driver) {
			d.StartAndComplete("a", driver.CreateTimer(1, time.Minute))
			d.AdvanceTime(time.Minute)
			d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
		}},
		"compensation": {reason: "further steps", failRun: func(d *driver.Driver) {
			d.StartAndComplete("a", driver.ScheduleActivity(1, "charge"))
			d.TakeActivity("charge").Fail()
			d.TakeOrchestrationTask("a").Complete(driver.ScheduleActivity(2, "undo"))
			d.TakeActivity("undo").Complete()
			d.TakeOrchestrationTask("a").Complete(failWithActivityError())
		}},
	}, func(d *driver.Driver, c testCase) {
		c.failRun(d)
		history := driver.FormatEvents(d.GetHistory("a"))
		withRequestID(d, "rewind").AssertRejected(protocol.CodeFailedPrecondition, "RewindInstance",
			driver.NewControlRequest("a"), c.reason)
		d.AssertStatus(driver.Failed, "a")
		d.AssertEvents(d.GetHistory("a"), history)
		d.AssertPending("")
	})
}
