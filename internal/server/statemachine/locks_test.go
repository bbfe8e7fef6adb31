package statemachine_test

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// acquireLock starts the run id, which locks entities and then waits.
func acquireLock(d *driver.Driver, id string, entities ...string) {
	d.Helper()
	d.StartAndComplete(id, driver.Lock(entities...))
	d.TakeOrchestrationTask(id).AssertNewEvents("entityLockGranted").Complete()
}

func TestLockIsGrantedOnceWithoutEntityWorker(t *testing.T) {
	driver.SimulateCases(t, map[string][]string{
		"in order":                      {"@e@1", "@e@2"},
		"with duplicates, as Java does": {"@e@1", "@e@1", "@e@2"},
		"with one entity in two cases":  {"@E@1", "@e@1", "@e@2"},
	}, func(d *driver.Driver, set []string) {
		d.CreateEntity("@e@1", "1")
		d.StartAndComplete("a", driver.Lock(set...))
		granted := d.TakeOrchestrationTask("a").AssertNewEvents("entityLockGranted")
		testbed.AssertEqual(d, granted.GetFirstEvent().GetEntityLockGranted().CriticalSectionId,
			driver.CriticalSectionID)
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").LockedBy, driver.NewPayload("a"))

		var unlocks []*protocol.OrchestratorAction
		for i, id := range set {
			unlocks = append(unlocks, driver.Unlock(int32(i+1), id))
		}
		granted.Complete(unlocks...)
		d.AssertPending("")
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").LockedBy, nil)
		acquireLock(d, "b", "@e@1", "@e@2")
	})
}

// JavaScript sorts whole ids, which puts @a1@k first. .NET sorts by name, which puts @a@k first.
func TestDifferentlySortedLockSetsDoNotDeadlock(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		acquireLock(d, "blocker", "@a1@k", "@a@k")
		d.StartAndComplete("javascript", driver.Lock("@a1@k", "@a@k"))
		d.StartAndComplete("dotnet", driver.Lock("@a@k", "@a1@k"))
		d.Terminate("blocker")
		d.AssertPending("javascript")
		d.TakeOrchestrationTask("javascript").
			AssertNewEvents("entityLockGranted").Complete(driver.Finish(driver.Completed))
		d.TakeOrchestrationTask("dotnet").AssertNewEvents("entityLockGranted")
	})
}

func TestLockRequestQueuesBehindEarlierOperationsAndEndsBatch(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.Signal("@e@1", "running")
		inFlight := d.TakeBatch("@e@1")
		d.Signal("@e@1", "before")
		d.StartAndComplete("a", driver.Lock("@e@1"))
		d.Signal("@e@1", "after")
		inFlight.Complete(nil)
		d.AssertPending("@e@1")
		d.TakeBatch("@e@1").AssertOperations("before").Complete(nil)
		d.AssertPending("a")
	})
}

func TestLockedEntityRunsOnlyHolderCallsUntilUnlock(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		acquireLock(d, "a", "@e@1")
		d.Signal("@e@1", "client")
		d.StartAndComplete("b", driver.CallEntity(1, "@e@1", "contender"), driver.Unlock(2, "@e@1"))
		d.Call("SignalEntity", &protocol.SignalEntityRequest{
			InstanceId:    "@e@1",
			Name:          "scheduled",
			ScheduledTime: driver.FromNow(time.Minute),
		})
		d.AdvanceTime(time.Hour)
		d.AssertPending("")

		d.RaiseAndComplete("a", driver.CallEntity(1, "@e@1", "fails"))
		d.Call("CompleteEntityTask", &protocol.EntityBatchResult{
			CompletionToken: d.TakeBatch("@e@1").AssertOperations("fails").
				Token, Results: []*protocol.OperationResult{protocol.NewFailureResult(driver.SampleFailure)},
		})
		d.AssertPending("a")
		d.TakeOrchestrationTask("a").Complete(driver.CallEntity(2, "@e@1", "inside"), driver.Unlock(3, "@e@1"),
			driver.CallEntity(4, "@e@1", "outside"))
		d.TakeBatch("@e@1").AssertOperations("inside").Complete(nil)
		d.TakeBatch("@e@1").AssertOperations("client contender scheduled outside")
	})
}

func TestUnlockForOtherCriticalSectionIsIgnored(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.CreateEntity("@e@1", "1")
		acquireLock(d, "a", "@e@1")
		foreignUnlock := driver.Unlock(1, "@e@1")
		foreignUnlock.GetSendEntityMessage().GetEntityUnlockSent().CriticalSectionId = "another"
		d.RaiseAndComplete("a", foreignUnlock)
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").LockedBy, driver.NewPayload("a"))
	})
}

// lockReleases holds each cause for the run "a" to release its lock on @e@1 and @e@2.
var lockReleases = map[string]func(*driver.Driver){
	"completion":        func(d *driver.Driver) { d.RaiseAndComplete("a", driver.Finish(driver.Completed)) },
	"failure":           func(d *driver.Driver) { d.RaiseAndComplete("a", driver.Finish(driver.Failed)) },
	"a rejected action": func(d *driver.Driver) { d.RaiseAndComplete("a", driver.ScheduleActivity(1, "")) },
	"continuing as new": func(d *driver.Driver) {
		d.RaiseAndComplete("a", driver.Finish(driver.ContinuedAsNew))
		d.TakeOrchestrationTask("a").Complete()
	},
	"terminate": func(d *driver.Driver) { d.Terminate("a") },
	"suspend, terminate": func(d *driver.Driver) {
		d.Call("SuspendInstance", driver.NewControlRequest("a"))
		d.Terminate("a")
	},
	"terminate and purge": func(d *driver.Driver) {
		d.Terminate("a")
		assertPurged(d, driver.NewPurgeRequest("a"), 1)
	},
	"replacement": func(d *driver.Driver) {
		d.Call("StartInstance", driver.NewReplaceRequest("a", driver.Running, driver.Terminated))
		d.TakeOrchestrationTask("a").Complete()
	},
	"unlocks": func(d *driver.Driver) { d.RaiseAndComplete("a", driver.Unlock(1, "@e@1"), driver.Unlock(2, "@e@2")) },
	"unlocks that share the completion's id, as in .NET": func(d *driver.Driver) {
		d.RaiseAndComplete("a", driver.Unlock(driver.FinishActionID, "@e@1"),
			driver.Unlock(driver.FinishActionID, "@e@2"), driver.Finish(driver.Completed))
	},
}

func TestLockIsReleasedWhenHolderEnds(t *testing.T) {
	driver.SimulateCases(t, lockReleases, func(d *driver.Driver, release func(*driver.Driver)) {
		acquireLock(d, "a", "@e@1", "@e@2")
		d.StartAndComplete("next", driver.Lock("@e@1", "@e@2"))
		d.AssertPending("")
		release(d)
		d.AssertPending("next")
		d.TakeOrchestrationTask("next").AssertNewEvents("entityLockGranted")
	})
}

func TestPartiallyAcquiredLockSetIsReleasedWhenHolderEnds(t *testing.T) {
	driver.SimulateCases(t, lockReleases, func(d *driver.Driver, release func(*driver.Driver)) {
		acquireLock(d, "blocker", "@e@2")
		d.StartAndComplete("a", driver.Lock("@e@1", "@e@2"))
		d.Signal("@e@1", "op")
		d.AssertPending("")
		release(d)
		d.TakeBatch("@e@1").Complete(nil)

		d.Terminate("blocker")
		d.AssertPending("")
		testbed.AssertEqual(d, listEntityPages(d, &protocol.EntityQuery{IncludeTransient: true}), "")
	})
}

func TestLockAndUnlockInOneTaskLeaveNothingLocked(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Lock("@e@1", "@e@2"), driver.Unlock(1, "@e@1"), driver.Unlock(2, "@e@2"))
		d.AssertPending("")
		acquireLock(d, "b", "@e@1", "@e@2")
	})
}

func TestCallsOfFinishedHolderRunAndHistoryHasNoUnlock(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Lock("@e@1"))
		d.TakeOrchestrationTask("a").Complete(driver.CallEntity(1, "@e@1", "sent"), driver.Finish(driver.Completed))
		d.TakeBatch("@e@1").AssertOperations("sent").Complete(driver.NewPayload("1"))
		d.AssertPending("")
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1").LockedBy, nil)
		d.AssertEvents(d.GetHistory("a")[3:],
			"orchestratorStarted entityLockGranted entityOperationCalled#1 executionCompleted#9")
	})
}
