package node_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOnlyOrchestrationTasksAreReleasedBeforeCommit(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		client, worker := f.openSession(), f.connectWorker()
		releaseCommit := f.store.blockNextCommit()
		client.sendRequest("", newStartCall("a"))
		worker.sendRequest("", newOrchestrationResult(worker.takeSingleItem(), newActivityActions(nil, "charge")...))
		client.sendRequest("", newSignalCall())
		client.sendRequest("", &protocol.Request_GetInstance{GetInstance: &protocol.GetInstanceRequest{InstanceId: "a"}})
		client.sendRequest("", &protocol.Request_AwaitStart{AwaitStart: &protocol.GetInstanceRequest{InstanceId: "a"}})
		client.sendRequest("", &protocol.Request_QueryInstances{QueryInstances: new(protocol.QueryInstancesRequest)})
		if early := append(client.takeReplies(), worker.takeReplies()...); len(early) > 0 {
			f.Fatalf("before the commit: %v", early)
		}

		releaseSecondCommit := f.store.blockNextCommit()
		releaseCommit(commitSucceeds)
		if actual := append(client.takeReplies(), worker.takeReplies()...); len(actual) != 1 || actual[0].GetStarted() == nil {
			f.Fatalf("the first commit held only the start, but released %v", actual)
		}
		releaseSecondCommit(commitSucceeds)
		if replies, work := client.takeReplies(), worker.takeWorkItems(); len(replies) != 4 || len(work) != 2 {
			f.Fatalf("after both commits: %v and %v", replies, work)
		}
	})
}

func TestRequestsDuringCommitShareNextCommit(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		client := f.openSession()
		releaseCommit := f.store.blockNextCommit()
		for i := range 200 {
			client.sendRequest("", newStartCall(fmt.Sprint(i)))
		}
		releaseCommit(commitSucceeds)
		if replies, commits := len(client.takeReplies()), f.store.commits.Load(); replies != 200 || commits != 2 {
			f.Fatalf("%d replies from %d commits", replies, commits)
		}
	})
}

func TestRetryAfterFailedCommitAppliesOnce(t *testing.T) {
	for name, outcome := range map[string]commitOutcome{"lost": commitLost, "uncertain": commitUncertain} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, node.Config{}, func(f *fixture) {
				client := f.openSession()
				releaseCommit := f.store.blockNextCommit()
				client.sendRequest("in the commit", newSignalCall())
				client.sendRequest("behind it", newSignalCall())
				releaseCommit(outcome)
				assertUnavailable(f, client.takeReplies(), 2)
				if f.node.Err() == nil {
					f.Error("Node.Err is nil after a failed commit")
				}

				testbed.AdvanceTime(time.Second)
				client.sendRequest("in the commit", newSignalCall())
				client.sendRequest("behind it", newSignalCall())
				if actual := f.getBacklogSize(); actual != 2 || f.node.Err() != nil {
					f.Errorf("%d signals are queued; health: %v", actual, f.node.Err())
				}
			})
		})
	}
}

func assertUnavailable(f *fixture, replies []*protocol.Reply, expected int) {
	f.Helper()
	rejected := map[uint64]bool{}
	for _, reply := range replies {
		rejected[reply.Id] = true
		testbed.AssertCode(f, reply.Err(), protocol.CodeUnavailable, errInjected.Error())
	}
	if len(rejected) != expected {
		f.Errorf("%d requests were rejected, expected %d", len(rejected), expected)
	}
}

func TestFailedCommitInvalidatesTokensAndRedeliversTasks(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		worker := f.startRunWithActions(newActivityActions(nil, "charge")...)
		activity := worker.takeSingleItem()
		releaseCommit := f.store.blockNextCommit()
		worker.sendRequest("", newActivityResult(activity))
		orchestrationTask := worker.takeSingleItem() // it contains a result that is about to be lost
		releaseCommit(commitLost)
		assertUnavailable(f, worker.takeReplies(), 2) // the result and the subscription

		testbed.AdvanceTime(time.Second)
		worker = f.connectWorker()
		if again := worker.takeSingleItem(); again.GetActivityRequest().GetName() != "charge" {
			f.Fatalf("got %v", again)
		}
		worker.sendRequest("", newOrchestrationResult(orchestrationTask, driver.Finish(protocol.OrchestrationStatus_COMPLETED)))
		testbed.AssertCode(f, worker.takeReplies()[0].Err(), protocol.CodeNotFound)
	})
}

func TestUnreadableStoreIsNotTreatedAsEmpty(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.mustCall(newStartCall("a"))
		f.restartNode()
		client := f.openSession()
		f.store.unreadable.Store(true)
		client.sendRequest("", newStartCall("a"))
		testbed.AdvanceTime(time.Minute)
		assertUnavailable(f, client.takeReplies(), 1)

		f.store.unreadable.Store(false)
		testbed.AdvanceTime(time.Second)
		client.sendRequest("", newStartCall("a"))
		testbed.AssertCode(f, client.takeReplies()[0].Err(), protocol.CodeAlreadyExists)
	})
}

func TestRequestIDIsDeduplicatedForWindowAcrossRestarts(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		for _, step := range []struct {
			wait     time.Duration
			expected int
		}{{0, 1}, {24*time.Hour - time.Second, 1}, {2 * time.Second, 2}, {23 * time.Hour, 2}} {
			testbed.AdvanceTime(step.wait)
			f.restartNode()
			f.openSession().sendRequest("the id", newSignalCall())
			if actual := f.getBacklogSize(); actual != step.expected {
				f.Fatalf("after another %v, %d signals are queued, expected %d", step.wait, actual, step.expected)
			}
		}
	})
}

func TestIdleEngineDoesNotAccessStore(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.startRunWithActions()
		commits, reads := f.store.commits.Load(), f.store.reads.Load()
		testbed.AdvanceTime(365 * 24 * time.Hour)
		if f.store.commits.Load() != commits || f.store.reads.Load() != reads {
			f.Fatal("the idle engine read or wrote its store")
		}
	})
}

func TestContinueAsNewInheritsEventsButNotResults(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		w := f.startRunWithActions(newActivityActions(nil, "first", "second")...)
		work := w.takeWorkItems()
		w.sendRequest("", newActivityResult(work[0]))
		orchestrationTask := w.takeSingleItem()
		w.sendRequest("", newActivityResult(work[1]))
		f.mustCall(&protocol.Request_Raise{Raise: &protocol.RaiseEventRequest{InstanceId: "a", Name: "late"}})
		w.sendRequest("", newOrchestrationResult(orchestrationTask, driver.Finish(protocol.OrchestrationStatus_CONTINUED_AS_NEW)))
		f.restartNode()

		events := f.connectWorker().takeSingleItem().GetOrchestratorRequest().NewEvents
		if len(events) != 3 || events[1].GetExecutionStarted() == nil || events[2].GetEventRaised().GetName() != "late" {
			f.Fatalf("the new execution begins with %v", events)
		}
	})
}
