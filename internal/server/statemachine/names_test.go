package statemachine_test

import (
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var unusualIDs = []string{
	"a", "A", "a/b", "a@b", "a@b@c", "a#b?c=d", " a", "a ", "a%2Fb", "..", `a\b`, "é", "e\u0301", "注文", "🙂",
}

func TestInstanceIDsAcceptPrintableTextWithoutCollisions(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for _, id := range unusualIDs {
			d.StartAndComplete(id)
		}
		for _, id := range unusualIDs {
			d.RaiseEvent(id, id)
			d.TakeOrchestrationTask(id).AssertNewEvents("eventRaised(" + id + ")").
				Complete(driver.Finish(driver.Completed))
		}
		testbed.AssertEqual(d, listRunPages(d, &protocol.InstanceQuery{
			InstanceIdPrefix: driver.NewPayload("a@"), MaxInstanceCount: 1,
		}), "a@b|a@b@c")
		assertPurged(d, driver.NewPurgeRequest("a"), 1)
		d.AssertStatus(driver.Completed, unusualIDs[1:]...)
	})
}

func TestEntityKeysAcceptPrintableTextWithoutCollisions(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		keys := append([]string{"", "@"}, unusualIDs...)
		for _, key := range keys {
			d.Signal("@Ünit@"+key, "set")
			d.TakeBatch("@ünit@" + key).Complete(driver.NewPayload("for " + key))
		}
		for _, key := range keys {
			testbed.AssertProtoEqual(d, d.GetEntity("@ÜNIT@"+key).GetSerializedState(), driver.NewPayload("for "+key))
		}
	})
}

func TestMalformedIDsAndNamesAreRejected(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for _, id := range []string{"@a", "@a@b", "a\x00b", "a\n"} {
			d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
				&protocol.CreateInstanceRequest{InstanceId: id, Name: "flow"})
		}
		for _, id := range []string{"", "a", "@a", "@@key", "a@b@c", "@a@\x00"} {
			d.AssertRejected(protocol.CodeInvalidArgument, "SignalEntity",
				&protocol.SignalEntityRequest{InstanceId: id, Name: "op"})
			d.AssertRejected(protocol.CodeInvalidArgument, "GetEntity", &protocol.GetEntityRequest{InstanceId: id})
		}
		d.AssertRejected(protocol.CodeInvalidArgument, "StartInstance",
			&protocol.CreateInstanceRequest{InstanceId: "a"})
		d.AssertRejected(protocol.CodeInvalidArgument, "SignalEntity",
			&protocol.SignalEntityRequest{InstanceId: "@e@1"})
		d.AssertPending("")
	})
}

func TestHubsIsolateRunsEntitiesLocksWorkersAndTokens(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		red, other := d.WithHeader("taskhub", "red"), d.WithHeader("taskhub", "red2")
		other.GetWorker()
		red.CreateEntity("@e@1", "red")
		acquireLock(red, "a", "@e@1")
		red.StartAndComplete("done", driver.ScheduleActivity(1, "work"), driver.Finish(driver.Completed))

		other.AssertPending("")
		other.AssertNotFound("a")
		testbed.AssertProtoEqual(d, other.GetEntity("@e@1"), nil)
		testbed.AssertEqual(d,
			listRunPages(other, new(protocol.InstanceQuery))+listIDPages(other,
				new(protocol.ListInstanceIdsRequest))+listEntityPages(other, new(protocol.EntityQuery)), "")
		assertPurged(other, newFilterPurge(new(protocol.PurgeInstanceFilter)), 0)
		other.AssertRejected(protocol.CodeNotFound, "CompleteActivityTask", &protocol.ActivityResponse{
			CompletionToken: red.TakeActivity("work").Token,
		})
		acquireLock(other, "a", "@e@1")
		other.RaiseAndComplete("a", driver.SendEvent(1, "a", "own"), driver.Finish(driver.Completed))
		red.AssertPending("")
		testbed.AssertProtoEqual(d, red.GetEntity("@e@1").LockedBy, driver.NewPayload("a"))
	})
}

func TestHubNamesIgnoreCaseAndDefaultToDefault(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		d.WithHeader("taskhub", "DeFault").AssertStatus(driver.Pending, "a")
		d.WithHeader("taskhub", "").AssertStatus(driver.Pending, "a")
	})
}
