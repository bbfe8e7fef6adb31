package node_test

import (
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func (f *fixture) listParked() []*protocol.ParkedTask {
	return f.mustCall(&protocol.Request_ListParked{ListParked: new(protocol.ListParkedRequest)}).GetParked().Parked
}

func (f *fixture) listWaits(id string) []*protocol.Wait {
	return f.mustCall(&protocol.Request_GetWaits{GetWaits: &protocol.GetInstanceRequest{InstanceId: id}}).GetWaits().Waits
}

// runCrashLoop runs a worker that crashes, losing all its tasks, whenever it receives
// a poison task, and then reconnects. It never completes "endless" activities.
func runCrashLoop(f *fixture, w *testSession, isPoison func(*protocol.WorkItem) bool) (finished, crashes int) {
	for range 2000 {
		items := w.takeWorkItems()
		if slices.ContainsFunc(items, isPoison) {
			w.disconnect()
			w = f.connectWorker()
			crashes++
			continue
		}
		for _, item := range items {
			switch {
			case item.GetOrchestratorRequest() != nil:
				w.sendRequest("", newOrchestrationResult(item))
			case item.GetActivityRequest().GetName() == "healthy":
				w.sendRequest("", newActivityResult(item))
				finished++
			}
		}
		testbed.AdvanceTime(250 * time.Millisecond)
	}
	w.disconnect()
	return finished, crashes
}

func TestOnlyPoisonTaskIsParkedAfterWorkerCrashes(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		names := slices.Concat(slices.Repeat([]string{"healthy"}, 150), []string{"poison"}, slices.Repeat([]string{"endless"}, 20))
		w := f.startRunWithActions(newActivityActions(nil, names...)...)
		finished, crashes := runCrashLoop(f, w, func(item *protocol.WorkItem) bool {
			return item.GetActivityRequest().GetName() == "poison"
		})
		f.restartNode()
		parked := f.listParked()
		if finished != 150 || crashes > 8 || len(parked) != 1 || parked[0].Name != "poison" || parked[0].InstanceId != "a" {
			f.Fatalf("%d healthy activities finished, with %d crashes; parked: %v", finished, crashes, parked)
		}
		if wait := f.listWaits("a")[0]; wait.Name != "poison" || !wait.Parked {
			f.Errorf("the run waits for %v", wait)
		}

		f.mustCall(&protocol.Request_RetryParked{RetryParked: &protocol.GetInstanceRequest{InstanceId: "a"}})
		if items := f.connectWorker().takeWorkItems(); len(items) != 21 || len(f.listParked()) != 0 {
			f.Errorf("after the retry a worker gets %d items, and %v is parked", len(items), f.listParked())
		}
	})
}

func TestPoisonTaskBlocksOnlyItsRunOrEntity(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.mustCall(newStartCall("poison"))
		f.mustCall(newStartCall("healthy"))
		f.mustCall(newSignalCall())
		runCrashLoop(f, f.connectWorker(), func(item *protocol.WorkItem) bool {
			return item.GetOrchestratorRequest().GetInstanceId() == "poison" || item.GetEntityRequestV2() != nil
		})
		if parked := f.listParked(); len(parked) != 2 || parked[0].InstanceId != counterID || parked[1].InstanceId != "poison" {
			f.Fatalf("parked: %v", parked)
		}
		if wait := f.listWaits("healthy")[0]; wait.Kind != "event" {
			f.Errorf("the healthy run waits for %v", wait)
		}

		f.mustCall(newSignalCall())
		f.mustCall(&protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{InstanceId: "poison"}})
		f.mustCall(&protocol.Request_RetryParked{RetryParked: &protocol.GetInstanceRequest{InstanceId: "@Counter@a"}})
		batch := f.connectWorker().takeSingleItem().GetEntityRequestV2()
		if len(batch.GetOperationRequests()) != 2 || len(f.listParked()) != 0 {
			f.Errorf("got %v, with %v parked", batch, f.listParked())
		}
	})
}

func TestOrdinaryRedeliveriesNeverParkTask(t *testing.T) {
	for name, interrupt := range map[string]func(*fixture, *testSession, *protocol.WorkItem) *testSession{
		"abandons": func(_ *fixture, w *testSession, item *protocol.WorkItem) *testSession {
			abandon := &protocol.AbandonRequest{CompletionToken: item.CompletionToken}
			w.sendRequest("", &protocol.Request_AbandonActivity{AbandonActivity: abandon})
			return w
		},
		"workers that drain and leave at once": func(f *fixture, w *testSession, _ *protocol.WorkItem) *testSession {
			w.sendRequest("", &protocol.Request_Drain{Drain: 1})
			w.disconnect()
			return f.connectWorker()
		},
		"workers that are killed occasionally": func(f *fixture, w *testSession, _ *protocol.WorkItem) *testSession {
			testbed.AdvanceTime(time.Minute)
			w.disconnect()
			return f.connectWorker()
		},
		"restarts of the server": func(f *fixture, _ *testSession, _ *protocol.WorkItem) *testSession {
			f.restartNode()
			return f.connectWorker()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, node.Config{}, func(f *fixture) {
				w := f.startRunWithActions(newActivityActions(nil, "endless")...)
				for round, waited := 0, time.Duration(0); round < 20; {
					if items := w.takeWorkItems(); len(items) > 0 {
						w = interrupt(f, w, items[0])
						round++
						waited = 0
					} else if waited += 100 * time.Millisecond; waited > time.Minute {
						f.Fatalf("after %d rounds the task was not redelivered; parked: %v", round, f.listParked())
					}
					testbed.AdvanceTime(100 * time.Millisecond)
				}
			})
		})
	}
}

func TestIsolationGroupDoesNotBlockOtherTasks(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.startRunWithActions(newActivityActions(nil, slices.Repeat([]string{"endless"}, 1000)...)...).disconnect()
		f.connectWorker().disconnect()
		w := f.connectWorker()
		testbed.AdvanceTime(time.Second)
		isolatedCount := len(w.takeWorkItems())
		f.mustCall(newStartCall("other"))
		if item := w.takeSingleItem(); isolatedCount != 256 || item.GetOrchestratorRequest().GetInstanceId() != "other" {
			f.Fatalf("with %d suspected tasks the worker got %v", isolatedCount, item)
		}
	})
}
