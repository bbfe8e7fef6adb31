package node_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startRunWithOffer starts the run "a" on a sticky worker, and returns its activity, which has a SpeculationOffer.
func (f *fixture) startRunWithOffer() (*testSession, *protocol.WorkItem) {
	w := f.openSession()
	w.sendRequest("", &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{Sticky: true}})
	f.mustCall(newStartCall("a"))
	orchestrationTask := w.takeSingleItem()
	w.sendRequest("", &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: &protocol.OrchestratorResponse{
		CompletionToken: orchestrationTask.CompletionToken, Actions: newActivityActions(nil, "first"), AwaitsSingleStep: true,
	}})
	activity := w.takeSingleItem()
	if activity.SpeculationOffer.GetPreviousTaskToken() != orchestrationTask.CompletionToken {
		f.Fatalf("got the offer %v, expected PreviousTaskToken %s", activity.SpeculationOffer, orchestrationTask.CompletionToken)
	}
	return w, activity
}

func newSpeculativeResult(activity *protocol.WorkItem, clock time.Time) protocol.Call {
	speculative := &protocol.SpeculativeResult{
		Clock:    clock.UnixNano(),
		Response: &protocol.OrchestratorResponse{Actions: newActivityActions(nil, "second"), AwaitsSingleStep: true},
	}
	response := &protocol.ActivityResponse{CompletionToken: activity.CompletionToken, SpeculativeResult: speculative}
	return &protocol.Request_CompleteActivity{CompleteActivity: response}
}

func (f *fixture) listScheduledActivities() string {
	reply := f.mustCall(&protocol.Request_History{History: &protocol.StreamInstanceHistoryRequest{InstanceId: "a"}})
	events, err := protocol.DecodeHistory(reply.GetHistory().Chunks)
	testbed.Must(f, err)
	var names []string
	for _, event := range events {
		if task := event.GetTaskScheduled(); task != nil {
			names = append(names, task.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestSpeculativeTaskNeedsNoRoundTrip(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		w, activity := f.startRunWithOffer()
		w.sendRequest("", newSpeculativeResult(activity, time.Now()))
		next := w.takeSingleItem()
		if next.GetActivityRequest().GetName() != "second" ||
			next.SpeculationOffer.GetPreviousTaskToken() != activity.CompletionToken {
			f.Fatalf("unexpected next work item: %v", next)
		}
	})
}

func TestConcurrentEventIsOrderedAfterSpeculativeTask(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		w, activity := f.startRunWithOffer()
		f.mustCall(&protocol.Request_Raise{Raise: &protocol.RaiseEventRequest{InstanceId: "a", Name: "news"}})
		concurrentTask := w.takeSingleItem()
		w.sendRequest("", newSpeculativeResult(activity, time.Now()))
		w.sendRequest("", newOrchestrationResult(concurrentTask, newActivityActions(nil, "withdrawn")...))

		hasRaisedEvent := func(item *protocol.WorkItem) bool {
			orchestrationTask := item.GetOrchestratorRequest()
			return orchestrationTask.GetPreviousTaskToken() == activity.CompletionToken &&
				orchestrationTask.NewEvents[1].GetEventRaised().GetName() == "news"
		}
		if items := w.takeWorkItems(); !slices.ContainsFunc(items, hasRaisedEvent) || f.listScheduledActivities() != "first second" {
			f.Fatalf("scheduled activities: %q; work items: %v", f.listScheduledActivities(), items)
		}
	})
}

func TestStaleSpeculativeTaskIsDiscardedAndActivityResultKept(t *testing.T) {
	control := &protocol.RunControlRequest{InstanceId: "a"}
	for name, c := range map[string]struct {
		beforeResult, afterResult func(*fixture, *testSession)
		skew                      time.Duration
	}{
		"a clock in the future": {skew: time.Nanosecond},
		"a clock in the past":   {skew: -time.Hour},
		"another orchestration task": {beforeResult: func(f *fixture, w *testSession) {
			f.mustCall(&protocol.Request_Raise{Raise: &protocol.RaiseEventRequest{InstanceId: "a", Name: "news"}})
			w.sendRequest("", newOrchestrationResult(w.takeSingleItem()))
		}},
		"a suspension": {
			beforeResult: func(f *fixture, _ *testSession) { f.mustCall(&protocol.Request_Suspend{Suspend: control}) },
			afterResult:  func(f *fixture, _ *testSession) { f.mustCall(&protocol.Request_Resume{Resume: control}) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, node.Config{}, func(f *fixture) {
				w, activity := f.startRunWithOffer()
				if c.beforeResult != nil {
					c.beforeResult(f, w)
				}
				w.sendRequest("", newSpeculativeResult(activity, time.Now().Add(c.skew)))
				if c.afterResult != nil {
					c.afterResult(f, w)
				}
				orchestrationTask := w.takeSingleItem().GetOrchestratorRequest()
				if orchestrationTask == nil || orchestrationTask.NewEvents[1].GetTaskCompleted() == nil ||
					f.listScheduledActivities() != "first" {
					f.Fatalf("scheduled activities: %q; orchestration task: %v", f.listScheduledActivities(), orchestrationTask)
				}
			})
		})
	}
}
