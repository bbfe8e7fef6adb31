package statemachine_test

import (
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMicrosoftChildThatCallsItsParentsEntityGetsAFailure(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("parent", driver.Lock("@e@1"))
		d.TakeOrchestrationTask("parent").Complete(driver.StartChild(1, "b"))
		d.TakeOrchestrationTask("b").Complete(driver.CallEntity(1, "@e@1", "get"))
		failure := d.TakeOrchestrationTask("b").AssertNewEvents("entityOperationFailed").
			GetFirstEvent().GetEntityOperationFailed().FailureDetails
		testbed.AssertContains(d, failure.ErrorMessage, "deadlock", `"parent"`, "@e@1")
		d.AssertPending("")
	})
}

func TestMicrosoftChildThatLocksItsParentsEntityFails(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("parent", driver.Lock("@e@2"))
		d.TakeOrchestrationTask("parent").Complete(driver.StartChild(1, "b"))
		d.TakeOrchestrationTask("b").Complete(driver.Lock("@e@1", "@e@2"))
		d.TakeOrchestrationTask("parent").AssertNewEvents("subOrchestrationInstanceFailed(1)")
		testbed.AssertContains(d, d.GetRun("b").FailureDetails.ErrorMessage, "deadlock", `"parent"`, "@e@2")
		d.Signal("@e@1", "unlocked")
		d.TakeBatch("@e@1").AssertOperations("unlocked")
	})
}
