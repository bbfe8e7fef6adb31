package statemachine_test

import (
	"fmt"
	"regexp"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestStartIsPendingUntilFirstTaskAndKeepsRequestFields(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		startTime := driver.FromNow(0)
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId:         "a",
			Name:               "Flow",
			Version:            driver.NewPayload("1.0"),
			Input:              driver.NewPayload("in"),
			Tags:               map[string]string{"k": "v"},
			ParentTraceContext: driver.SampleTraceContext,
		})
		first := d.TakeOrchestrationTask("a")
		d.AssertStatus(driver.Pending, "a")
		testbed.AssertEqual(d, regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString(first.ExecutionId.GetValue()), true)
		testbed.AssertProtoEqual(d, first.GetFirstEvent().GetExecutionStarted(), &protocol.ExecutionStartedEvent{
			Name:                  "Flow",
			Version:               driver.NewPayload("1.0"),
			Input:                 driver.NewPayload("in"),
			Tags:                  map[string]string{"k": "v"},
			ParentTraceContext:    driver.SampleTraceContext,
			UntypedInput:          true,
			OrchestrationInstance: &protocol.OrchestrationInstance{InstanceId: "a", ExecutionId: first.ExecutionId},
		})
		first.Complete()
		d.AssertStatus(driver.Running, "a")

		d.AdvanceTime(time.Minute)
		d.RaiseAndComplete("a", driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: driver.Completed, Result: driver.NewPayload("out"),
		}))
		expected := &protocol.OrchestrationState{
			InstanceId:           "a",
			Name:                 "Flow",
			Version:              driver.NewPayload("1.0"),
			Tags:                 map[string]string{"k": "v"},
			ExecutionId:          first.ExecutionId,
			OrchestrationStatus:  driver.Completed,
			CreatedTimestamp:     startTime,
			LastUpdatedTimestamp: driver.FromNow(0),
			CompletedTimestamp:   driver.FromNow(0),
		}
		testbed.AssertProtoEqual(d,
			d.Invoke[protocol.GetInstanceResponse]("GetInstance", &protocol.GetInstanceRequest{InstanceId: "a"}).
				OrchestrationState, expected)
		expected.Input, expected.Output = driver.NewPayload("in"), driver.NewPayload("out")
		testbed.AssertProtoEqual(d, d.GetRun("a"), expected)
	})
}

func TestStartWithoutIDGeneratesOne(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for range 2 {
			d.AssertStatus(driver.Pending,
				d.Invoke[protocol.CreateInstanceResponse]("StartInstance",
					&protocol.CreateInstanceRequest{Name: "flow"}).InstanceId)
		}
	})
}

func TestScheduledRunNeverStartsEarly(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		due := driver.FromNow(time.Hour)
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId:              "a",
			Name:                    "flow",
			ScheduledStartTimestamp: due,
		})
		d.RaiseEvent("a", "early")
		d.Call("SuspendInstance", driver.NewControlRequest("a"))
		d.Call("ResumeInstance", driver.NewControlRequest("a"))
		d.AdvanceTime(time.Hour - time.Second)
		d.AssertPending("")
		d.AssertStatus(driver.Pending, "a")
		d.AdvanceTime(time.Second)
		first := d.TakeOrchestrationTask("a").
			AssertNewEvents("executionStarted eventRaised(early) executionSuspended executionResumed")
		testbed.AssertProtoEqual(d, first.GetFirstEvent().GetExecutionStarted().ScheduledStartTimestamp, due)
		d.AssertPending("")
	})
}

func TestEpochStartTimeMeansNotScheduled(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId:              "a",
			Name:                    "flow",
			ScheduledStartTimestamp: new(timestamppb.Timestamp),
		})
		d.AssertPending("a")
		testbed.AssertProtoEqual(d, d.GetRun("a").ScheduledStartTimestamp, nil)
	})
}

var allStatuses = map[string]protocol.OrchestrationStatus{
	"pending":    driver.Pending,
	"running":    driver.Running,
	"suspended":  driver.Suspended,
	"completed":  driver.Completed,
	"failed":     driver.Failed,
	"terminated": driver.Terminated,
}

// createRunWithStatus creates the run id with status. The first orchestration task of a pending run stays in
// flight.
func createRunWithStatus(d *driver.Driver, id string, status protocol.OrchestrationStatus) {
	d.Helper()
	d.StartRun(id)
	switch first := d.TakeOrchestrationTask(id); status {
	case driver.Pending:
	case driver.Running:
		first.Complete()
	case driver.Suspended:
		first.Complete()
		d.Call("SuspendInstance", driver.NewControlRequest(id))
	case driver.Terminated:
		first.Complete()
		d.Terminate(id)
	default:
		first.Complete(driver.FinishWith(&protocol.CompleteOrchestrationAction{
			OrchestrationStatus: status, Result: driver.NewPayload("out"),
		}))
	}
}

func TestStartWithoutReusePolicyReplacesOnlyFinishedRun(t *testing.T) {
	driver.SimulateCases(t, allStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		createRunWithStatus(d, "a", status)
		again := &protocol.CreateInstanceRequest{InstanceId: "a", Name: "other"}
		if status.IsTerminal() {
			d.Call("StartInstance", again)
			d.AssertStatus(driver.Pending, "a")
		} else {
			d.AssertRejected(protocol.CodeAlreadyExists, "StartInstance", again)
		}
	})
}

func TestReusePolicyRejectsUnlistedStatus(t *testing.T) {
	driver.SimulateCases(t, allStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		createRunWithStatus(d, "a", status)
		before := d.GetRun("a")
		d.AssertRejected(protocol.CodeAlreadyExists, "StartInstance", driver.NewReplaceRequest("a"))
		d.AssertRejected(protocol.CodeAlreadyExists, "StartInstance",
			driver.NewReplaceRequest("a", protocol.OrchestrationStatus_CANCELED))
		testbed.AssertProtoEqual(d, d.GetRun("a"), before)
	})
}

func TestReplacementKeepsNoStateOfOldRun(t *testing.T) {
	driver.SimulateCases(t, allStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		createRunWithStatus(d, "a", status)
		old := d.GetRun("a")
		d.Call("StartInstance", driver.NewReplaceRequest("a", status, driver.Terminated))
		first := d.TakeOrchestrationTask("a").AssertNewEvents("executionStarted")
		d.AssertEvents(first.PastEvents, "")
		testbed.AssertEqual(d, first.ExecutionId.Value != old.ExecutionId.Value, true)
		testbed.AssertProtoEqual(d, d.GetRun("a"), &protocol.OrchestrationState{
			InstanceId:           "a",
			Name:                 "other",
			OrchestrationStatus:  driver.Pending,
			ExecutionId:          first.ExecutionId,
			CreatedTimestamp:     driver.FromNow(0),
			LastUpdatedTimestamp: driver.FromNow(0),
		})
	})
}

func TestReplacedRunIsTerminatedAndItsResultsAreDropped(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"), driver.CreateTimer(2, time.Minute))
		d.RaiseEvent("a", "go")
		work, stale, waiter := d.TakeActivity("work"), d.TakeOrchestrationTask("a"), d.StartWait(
			"WaitForInstanceCompletion", "a",
		)
		d.Call("StartInstance", driver.NewReplaceRequest("a", driver.Running, driver.Terminated))
		testbed.AssertEqual(d, waiter().GetOrchestrationStatus(), driver.Terminated)
		d.TakeOrchestrationTask("a").Complete()

		stale.Complete(driver.Finish(driver.Completed))
		work.Complete()
		d.AdvanceTime(time.Hour)
		d.AssertPending("")
		d.AssertStatus(driver.Running, "a")
	})
}

func TestReusePolicyForLiveRunsRequiresTerminated(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for _, live := range []protocol.OrchestrationStatus{driver.Pending, driver.Running, driver.Suspended} {
			d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
				driver.NewReplaceRequest("a", driver.Completed, live), "TERMINATED")
		}
		d.AssertNotFound("a")
	})
}

func TestExactlyOneConcurrentStartSucceeds(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		var resultCodes [50]protocol.Code
		var starters sync.WaitGroup
		for i := range resultCodes {
			starters.Go(func() {
				resultCodes[i] = protocol.GetCode(d.TryCall("StartInstance",
					&protocol.CreateInstanceRequest{InstanceId: "a", Name: fmt.Sprint(i)}))
			})
		}
		starters.Wait()
		for i, code := range resultCodes {
			expected := protocol.CodeAlreadyExists
			if d.GetRun("a").Name == fmt.Sprint(i) {
				expected = protocol.CodeOK
			}
			if actual := code; actual != expected {
				d.Errorf("%s: got %v, expected %v", fmt.Sprint("the answer to start ", i), actual, expected)
			}
		}
		d.AssertPending("a")
	})
}

func TestRestartKeepsNameInputVersionAndTags(t *testing.T) {
	driver.SimulateCases(t, map[string]bool{
		"the same id": false, "a new id": true,
	}, func(d *driver.Driver, newID bool) {
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId: "a",
			Name:       "flow",
			Version:    driver.NewPayload("1"),
			Input:      driver.NewPayload("in"),
			Tags:       map[string]string{"k": "v"},
		})
		d.TakeOrchestrationTask("a").Complete(driver.Finish(driver.Failed))
		id := d.Invoke[protocol.RestartInstanceResponse]("RestartInstance",
			&protocol.RestartInstanceRequest{InstanceId: "a", RestartWithNewInstanceId: newID}).InstanceId
		testbed.AssertEqual(d, id != "a", newID)
		d.AssertStatus(driver.Pending, id)
		first := d.TakeOrchestrationTask(id)
		testbed.AssertProtoEqual(d, first.GetFirstEvent().GetExecutionStarted(), &protocol.ExecutionStartedEvent{
			Name:                  "flow",
			Version:               driver.NewPayload("1"),
			Input:                 driver.NewPayload("in"),
			Tags:                  map[string]string{"k": "v"},
			UntypedInput:          true,
			OrchestrationInstance: &protocol.OrchestrationInstance{InstanceId: id, ExecutionId: first.ExecutionId},
		})
	})
}

func TestRestartOfLiveRunRequiresNewID(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a")
		before := d.GetRun("a")
		d.AssertRejected(protocol.CodeFailedPrecondition, "RestartInstance",
			&protocol.RestartInstanceRequest{InstanceId: "a"})
		d.Call("RestartInstance", &protocol.RestartInstanceRequest{InstanceId: "a", RestartWithNewInstanceId: true})
		testbed.AssertProtoEqual(d, d.GetRun("a"), before)
	})
}
