package statemachine_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
)

// withRequestID returns a client that sends requestID, as only the Go SDK does.
func withRequestID(d *driver.Driver, requestID string) *driver.Driver {
	return d.WithHeader("perdure-request-id", requestID)
}

func TestOnlyMicrosoftClientsMayAddressAFinishedRun(t *testing.T) {
	finalStatuses := map[string]protocol.OrchestrationStatus{
		"completed": driver.Completed, "failed": driver.Failed, "terminated": driver.Terminated,
	}
	driver.SimulateCases(t, finalStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		createRunWithStatus(d, "a", status)
		history := driver.FormatEvents(d.GetHistory("a"))
		for method, request := range map[string]proto.Message{
			"RaiseEvent":      &protocol.RaiseEventRequest{InstanceId: "a", Name: "late"},
			"SuspendInstance": driver.NewControlRequest("a"),
			"ResumeInstance":  driver.NewControlRequest("a"),
		} {
			d.Call(method, request)
			withRequestID(d, method).AssertRejected(protocol.CodeFailedPrecondition, method, request, "finished")
		}
		d.AssertStatus(status, "a")
		d.AssertEvents(d.GetHistory("a"), history)
		d.AssertPending("")
	})
}

func TestEventReachesTheNextAttemptOfAMicrosoftChild(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.StartChild(1, "b"))
		d.TakeOrchestrationTask("b").Complete(driver.Finish(driver.Failed))
		d.RaiseEvent("b", "before")
		d.TakeOrchestrationTask("a").Complete(driver.CreateTimer(2, time.Minute))
		d.RaiseEvent("b", "during")
		d.AdvanceTime(time.Minute)
		d.TakeOrchestrationTask("a").Complete(driver.StartChild(3, "b"))
		d.TakeOrchestrationTask("b").AssertNewEvents("executionStarted eventRaised(before) eventRaised(during)")
	})
}
