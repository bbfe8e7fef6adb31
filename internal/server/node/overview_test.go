package node_test

import (
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOverviewCountsTasksInMemoryAndInStore(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.startRunWithActions(newActivityActions(nil, slices.Repeat([]string{"step"}, 7000)...)...)
		o, err := f.node.Overview(f.Context(), protocol.DefaultHub)
		testbed.Must(f, err)
		if len(o.Queues) != 1 || o.Queues[0].Running != 5000 || o.Queues[0].Ready != 2000 || o.Queues[0].Spilled {
			f.Errorf("queues: %+v", o.Queues)
		}
		if len(o.Workers) != 1 || o.Workers[0].InFlight[protocol.Kind_ACTIVITY] != 5000 ||
			o.Counters[statemachine.RunsStarted] != 1 || o.Counters[statemachine.OrchestrationTasks] != 1 {
			f.Errorf("workers %+v, counters %v", o.Workers, o.Counters)
		}
		other, err := f.node.Overview(f.Context(), "other")
		if err != nil || len(other.Workers)+len(other.Queues) > 0 || other.Counters != (statemachine.Counters{}) {
			f.Errorf("another hub sees %+v, %v", other, err)
		}
	})
}

func TestEntityBacklogListsLockHolderAndWaiters(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		lock := driver.Lock(counterID)
		w := f.startRunWithActions(lock)
		w.takeSingleItem() // the grant
		f.mustCall(newSignalCall())
		f.mustCall(newStartCall("b"))
		w.sendRequest("", newOrchestrationResult(w.takeSingleItem(), lock))

		backlog, err := f.node.GetEntityBacklog(f.Context(), protocol.DefaultHub, counterID)
		expected := []query.QueuedOperation{{Operation: "add"}, {Sender: "b"}}
		if err != nil || backlog.LockedBy != "a" || !slices.Equal(backlog.Front, expected) {
			f.Errorf("got %+v, %v", backlog, err)
		}
	})
}
