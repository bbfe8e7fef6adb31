package node_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var fivePerSecond = &protocol.RateLimit{Name: "api", Count: 5, Window: durationpb.New(time.Second)}

const pollInterval = 10 * time.Millisecond

func TestRateLimitHoldsAcrossSlowCommitsCrashesAndRestarts(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.mustCall(newStartCall("a"))
		w := f.connectWorker()
		orchestrationTask := w.takeSingleItem()
		releaseCommit := f.store.blockNextCommit()
		actions := newActivityActions(fivePerSecond, slices.Repeat([]string{"fetch"}, 100)...)
		w.sendRequest("", newOrchestrationResult(orchestrationTask, actions...))
		testbed.AdvanceTime(700 * time.Millisecond) // the first permits are released late
		releaseCommit(commitSucceeds)

		var delivered []time.Time
		for i := range 1000 {
			for range w.takeWorkItems() {
				delivered = append(delivered, time.Now())
			}
			switch i {
			case 250:
				w.disconnect()
				w = f.connectWorker()
			case 530:
				f.restartNode()
				w = f.connectWorker()
			}
			testbed.AdvanceTime(pollInterval)
		}
		for i := 5; i < len(delivered); i++ {
			if gap := delivered[i].Sub(delivered[i-5]); gap < time.Second {
				f.Fatalf("deliveries %d to %d came within %v", i-5, i, gap)
			}
		}
		if len(delivered) < 40 {
			f.Fatalf("only %d deliveries in ten seconds", len(delivered))
		}
	})
}

func TestQueuesSharingRateLimitAreServedRoundRobin(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		one := &protocol.RateLimit{Name: "api", Count: 1, Window: durationpb.New(time.Second)}
		w := f.startRunWithActions(newActivityActions(one, append(slices.Repeat([]string{"backlog"}, 50), "urgent")...)...)
		testbed.AdvanceTime(1500 * time.Millisecond)
		if items := w.takeWorkItems(); len(items) != 2 || items[1].GetActivityRequest().Name != "urgent" {
			f.Fatalf("got %v", items)
		}
		if wait := f.listWaits("a")[1]; wait.RateLimit != "api" || !wait.Until.AsTime().After(time.Now()) {
			f.Errorf("the run waits for %v", wait)
		}
	})
}

func TestNoPermitIsAcquiredWithoutFreeWorker(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		f.mustCall(newStartCall("a"))
		w := f.connectWorker()
		orchestrationTask := w.takeSingleItem()
		w.sendRequest("", &protocol.Request_Drain{Drain: 1})
		actions := newActivityActions(fivePerSecond, slices.Repeat([]string{"fetch"}, 50)...)
		w.sendRequest("", newOrchestrationResult(orchestrationTask, actions...))
		testbed.AdvanceTime(time.Minute + 500*time.Millisecond)
		if actual := len(f.connectWorker().takeWorkItems()); actual != 5 {
			f.Fatalf("a late worker got %d activities at once", actual)
		}
	})
}

func TestOversizedRateLimitNameFailsOnlyItsRun(t *testing.T) {
	withFixture(t, node.Config{}, func(f *fixture) {
		limit := &protocol.RateLimit{Name: strings.Repeat("x", 3000), Count: 1, Window: durationpb.New(time.Second)}
		f.startRunWithActions(newActivityActions(limit, "call")...)
		reply := f.mustCall(&protocol.Request_GetInstance{GetInstance: &protocol.GetInstanceRequest{InstanceId: "a"}})
		failure := reply.GetInstance().OrchestrationState.FailureDetails
		testbed.AssertEqual(f, failure.GetErrorType(), protocol.InvalidFailure)
		testbed.AssertContains(f, failure.GetErrorMessage(), "3000", "256")
	})
}
