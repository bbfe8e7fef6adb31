package property

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const rootID = "root"

// A random program fails during an outage, which then ends. One Rewind either completes the run without
// repeating a call that succeeded, or is rejected and changes nothing. A Restart then runs all of it again.
func TestRewindCompletesRunOrIsRejectedAndRestartRunsItAgain(t *testing.T) {
	required := []string{
		"rewound", "rewound with a child", "rewound while calls were running", "rejected",
		"restarted with live children",
	}
	runSeeds(t, required, checkRewind)
}

type recoveryTest struct {
	t          *testing.T
	client     *perdure.Client
	backend    *backend
	statements []statement
}

func checkRewind(t *testing.T, random *rand.Rand, reached coverage) {
	r := &recoveryTest{
		t: t, client: startEngine(t), statements: generateStatements(random, "", 0),
		backend: &backend{sameMessage: random.IntN(2) == 0, successCount: map[string]int{}},
	}
	logOnFailure(t, "sameMessage=%v program=%+v", r.backend.sameMessage, r.statements)
	r.backend.outage.Store(true)
	defer testbed.AdvanceTime(24 * time.Hour) // so that no call is left running
	startWorker(t, random, r.client, r.backend.buildApp())
	_, err := perdure.Start(t.Context(), r.client, programs[false], r.statements, perdure.ID(rootID))
	testbed.Must(t, err)
	r.raiseEvents("continue ")

	if r.waitForEnd().Status == perdure.Failed && (r.countLiveRuns() == 0 || random.IntN(4) == 0) {
		// A live child or a failing call would still observe the outage, so it must end first.
		if r.countLiveRuns() > 0 || r.backend.failingCount.Load() > 0 || random.IntN(2) == 0 {
			testbed.AdvanceTime(24 * time.Hour)
		}
		r.backend.outage.Store(false)
		r.checkRewind(reached)
	}
	if r.countLiveRuns() > 0 {
		reached["restarted with live children"]++
	}
	r.backend.outage.Store(false)
	r.checkRestart()
}

func (r *recoveryTest) checkRewind(reached coverage) {
	before := r.captureRuns()
	runningCount := r.backend.runningCount.Load()
	err := r.client.Rewind(r.t.Context(), rootID, "")
	if err != nil {
		reached["rejected"]++
		if after := r.captureRuns(); !errors.Is(err, perdure.ErrWrongStatus) || !reflect.DeepEqual(before, after) {
			r.t.Fatalf("Rewind returned %v; expected ErrWrongStatus, and no change from\n%v\nto\n%v", err, before,
				after)
		}
		return
	}
	reached["rewound"]++
	if runningCount > 0 {
		reached["rewound while calls were running"]++
	}
	if r.countLiveRuns() > 1 {
		reached["rewound with a child"]++
	}
	r.raiseEvents("approve ")
	r.assertCompletes("Rewind")
	for id, count := range r.backend.copySuccessCounts() {
		if strings.HasPrefix(id, noncePrefix) && count > 1 {
			r.t.Errorf("the call with the %s succeeded %d times", id, count)
		}
	}
}

func (r *recoveryTest) checkRestart() {
	successesBefore := r.backend.copySuccessCounts()
	testbed.Must(r.t, r.client.Restart(r.t.Context(), rootID))
	r.raiseEvents("approve ")
	r.assertCompletes("Restart")
	successes := r.backend.copySuccessCounts()
	for _, id := range listCalls(r.statements) {
		if successes[id] <= successesBefore[id] {
			r.t.Errorf("call %s did not run again after the restart", id)
		}
	}

	testbed.AdvanceTime(24 * time.Hour)
	_, err := r.client.Purge(r.t.Context(), rootID, perdure.Recursive())
	if remaining := r.captureRuns(); err != nil || len(remaining) > 0 {
		r.t.Errorf("a recursive purge returned %v and left %v", err, remaining)
	}
}

// listCalls returns the IDs of the activities and operations that a program calls when nothing fails.
func listCalls(statements []statement) (ids []string) {
	for _, s := range statements {
		switch s.Form {
		case "approval":
		case "deadline", "check", "lock", "transaction":
			ids = append(ids, s.Calls[0].ID)
		default:
			for _, c := range s.Calls {
				if c.Children == nil {
					ids = append(ids, c.ID)
				}
				ids = append(ids, listCalls(c.Children)...)
			}
		}
	}
	return ids
}

func (r *recoveryTest) raiseEvents(prefix string) {
	for _, s := range r.statements {
		err := perdure.Raise(r.t.Context(), r.client, perdure.NewEvent[bool](prefix+s.ID), rootID, true)
		if !errors.Is(err, perdure.ErrWrongStatus) { // it may have ended without them
			testbed.Must(r.t, err)
		}
	}
}

// waitForEnd returns the root as it is at its end, or after a simulated day.
func (r *recoveryTest) waitForEnd() perdure.Instance {
	ctx, cancel := context.WithTimeout(r.t.Context(), 24*time.Hour)
	defer cancel()
	_, _ = r.client.WaitEnded(ctx, rootID) // the caller checks the status
	testbed.AdvanceTime(0)
	return getInstance(r.t, r.client, rootID)
}

func (r *recoveryTest) assertCompletes(action string) {
	if run := r.waitForEnd(); run.Status != perdure.Completed {
		r.t.Fatalf("after %s the run is %s, with the failure %v and the stall %q", action, run.Status, run.Failure,
			run.Stalled)
	}
}

type capturedRun struct {
	instance perdure.Instance
	history  perdure.History
}

func (r *recoveryTest) captureRuns() (runs []capturedRun) {
	testbed.AdvanceTime(0)
	for run, err := range r.client.Instances(r.t.Context(), perdure.InstanceFilter{Payloads: true}) {
		testbed.Must(r.t, err)
		history, err := r.client.History(r.t.Context(), run.ID)
		testbed.Must(r.t, err)
		runs = append(runs, capturedRun{instance: run, history: history})
	}
	return runs
}

func (r *recoveryTest) countLiveRuns() (count int) {
	for _, err := range r.client.Instances(r.t.Context(), perdure.InstanceFilter{
		Statuses: []perdure.Status{perdure.Pending, perdure.Running},
	}) {
		testbed.Must(r.t, err)
		count++
	}
	return count
}

func (b *backend) copySuccessCounts() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.successCount)
}
