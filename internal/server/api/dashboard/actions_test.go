package dashboard_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// submitAction submits an action's form, advances time by a second, and returns the redirect target.
func (f *fixture) submitAction(action, id string, fields ...string) response {
	f.Helper()
	sent := f.post("/act", append([]string{"do", action, "id", id}, fields...)...).assertStatus(http.StatusSeeOther)
	testbed.AdvanceTime(time.Second)
	return f.get(sent.Header().Get("Location")).assertStatus(http.StatusOK)
}

func TestRunActionsApply(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		f.submitAction("start", "order-1", "name", "checkout", "input", `{"customer":"ada"}`).
			assertContains("checkout running order-1")
		f.submitAction("suspend", "order-1", "reason", "lunch").
			assertContains("checkout suspended", "a resume", "lunch")
		f.submitAction("resume", "order-1").assertContains("checkout running")
		f.submitAction("terminate", "order-1", "reason", `a "mistake"`).
			assertContains("checkout terminated", `"a \"mistake\""`)
		f.submitAction("restart", "order-1").assertContains("checkout running").assertNotContains("order-1")
		f.submitAction("purge", "order-1", "recursive", "on").assertContains("Purged").assertNotContains("order-1")

		executeRun(f, renewal, "renewal-1", "no funds")
		failedAt := f.getRun("renewal-1").Ended
		testbed.AdvanceTime(time.Second)
		f.submitAction("rewind", "renewal-1").assertContains("Rewound", "no funds")
		if run := f.getRun("renewal-1"); !run.Ended.After(failedAt) || run.Created.After(failedAt) {
			f.Errorf("the run was not rewound: %+v", run)
		}
		f.submitAction("restart", "renewal-1", "replace", "on").assertContains("renewal-1")
		if run := f.getRun("renewal-1"); !run.Created.After(failedAt) {
			f.Errorf("the run was not replaced: %+v", run)
		}
	})
}

func TestResubmittedFormAppliesOnceUnlessEdited(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		signal := func(cents string) response {
			return f.submitAction("signal", "@account@ada", "nonce", "n", "name", "add", "input", cents)
		}
		signal("5")
		signal("5").assertContains(`"balance": 5`)
		signal("2").assertContains(`"balance": 7`)
		f.submitAction("delete", "@account@ada").assertContains("No entities yet")
	})
}

func TestRejectedFormShowsErrorAndPreservesInput(t *testing.T) {
	f := newFixture(t)
	startRun(f, ship, "taken", "")
	f.post("/act", "do", "start", "name", "ship", "input", "{oops}").
		assertStatus(http.StatusBadRequest).
		assertContains("not JSON", "{oops}")
	f.post("/act", "do", "start", "name", "ship", "id", "taken", "input", "[1, 2]").
		assertStatus(http.StatusConflict).
		assertContains("taken", "[1, 2]")
	f.post("/act", "do", "suspend", "id", "taken", "reason", "\xff").
		assertStatus(http.StatusBadRequest).
		assertContains("not valid UTF-8")
	huge := strings.NewReader("input=" + strings.Repeat("1", 4*f.node.Limits().PayloadBytes))
	f.sendRequest(http.MethodPost, "/act", huge).assertStatus(http.StatusBadRequest).assertContains("too large")
}

func TestFinishedRunRejectsRaiseSuspendAndResume(t *testing.T) {
	f := newFixture(t)
	startRun(f, ship, "finished-1", "")
	testbed.Must(t, f.client.Terminate(t.Context(), "finished-1", ""))
	f.post("/act", "do", "raise", "id", "finished-1", "name", "approved", "input", "[1, 2]").
		assertStatus(http.StatusConflict).
		assertContains("is TERMINATED", "takes no events", "[1, 2]")
	for _, action := range []string{"suspend", "resume"} {
		f.post("/act", "do", action, "id", "finished-1").
			assertStatus(http.StatusConflict).
			assertContains("is TERMINATED")
	}
}

func TestBulkActionReportsRejectedRuns(t *testing.T) {
	f := newFixture(t)
	startRun(f, ship, "live", "")
	startRun(f, ship, "finished-1", "")
	testbed.Must(t, f.client.Terminate(t.Context(), "finished-1", ""))
	f.get("/act?do=purge&id=live&id=finished-1").assertContains("cannot be undone")
	if f.getRun("finished-1").Status != perdure.Terminated {
		t.Fatal("the GET of the form purged the run")
	}
	f.post("/act", "do", "purge", "id", "live", "id", "finished-1").
		assertStatus(http.StatusConflict).
		assertContains("It worked for 1", "only a finished run").
		assertNotContains("finished-1")
	f.get("/runs").assertContains("live").assertNotContains("finished-1")
}

func TestMissingTargetIsNotReportedAsDeleted(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.submitAction("purge", "missing").assertContains("Already gone").assertNotContains("Purged")
		f.submitAction("delete", "@account@missing").assertContains("Already gone").assertNotContains("Deleted")

		startRun(f, ship, "live", "")
		f.post("/act", "do", "purge", "id", "live", "id", "missing").
			assertStatus(http.StatusConflict).
			assertNotContains("It worked")
		testbed.Must(f, f.client.Terminate(f.Context(), "live", ""))
		f.submitAction("purge", "live", "id", "missing").
			assertContains("Some were already gone").
			assertNotContains("Purged")
	})
}

func TestParkedWorkIsShownAndCanBeRetried(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		f.startParkedRun("labels-1")
		f.get("/").assertContains("Parked: 1")
		f.get("/parked").assertContains("labels-1 printlabel activity 5")
		f.get(buildRunURL("labels-1")).assertContains("parked until it is retried", "Retry parked work")
		f.submitAction("retry", "labels-1").assertNotContains("parked")
		f.get("/parked").assertContains("Nothing is parked")
	})
}
