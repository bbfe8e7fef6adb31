package dashboard_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestStartRejectsIDOfFinishedRun(t *testing.T) {
	f := newFixture(t)
	f.startWorker()
	executeRun(f, ship, "parcel", "first")
	f.post("/act", "do", "start", "name", "ship", "id", "parcel", "input", `"second"`).
		assertStatus(http.StatusConflict).
		assertContains("parcel")
	if output := string(f.getRun("parcel").Output); output != `"first"` {
		t.Errorf("the run's output is %s, expected that of the first start", output)
	}
}

func TestTerminateReachesChildrenOfFinishedRun(t *testing.T) {
	simulate(t, func(f *fixture) {
		app, parent := newShopApp(), perdure.NewOrchestration[string, string]("parent")
		perdure.HandleOrchestration(app, parent, func(ctx *perdure.Context, key string) (string, error) {
			return audit.Call(ctx, key, perdure.ID("child-"+key))
		})
		testbed.StartWorker(f, f.client, app)
		for _, id := range []string{"a", "b"} {
			f.submitAction("start", id, "name", "parent", "input", `"`+id+`"`)
			f.submitAction("terminate", id)
			f.get(buildRunURL("child-" + id)).assertContains("audit running")
		}
		f.submitForm(f.get(buildRunURL("a")).findLink("Terminate children")).
			assertContains("Any live children are terminated")
		f.submitAction("terminate", "b", "recursive", "on").assertContains("Any live children are terminated")
		for _, id := range []string{"child-a", "child-b"} {
			f.get(buildRunURL(id)).assertContains("audit terminated")
		}
	})
}

func TestIgnoredActionIsNotReportedAsDone(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		executeRun(f, ship, "finished", "")
		startRun(f, audit, "live", "ada")
		f.submitAction("terminate", "finished").assertContains("Nothing changed", "ship completed")
		f.submitAction("resume", "live").assertContains("Nothing changed")
		f.submitAction("terminate", "finished", "id", "live").assertContains("Done, except")
	})
}

func TestUndecodableInputFailsRunAndRewindGivesReason(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		f.submitAction("start", "parcel", "name", "ship", "input", "5").
			assertContains("ship failed", "decoding the input").
			assertNotContains("stalled")
		f.post("/act", "do", "rewind", "id", "parcel").assertStatus(http.StatusConflict).assertContains("step")
	})
}

func TestStalledActivityIsShown(t *testing.T) {
	simulate(t, func(f *fixture) {
		app := newShopApp()
		perdure.HandleActivity(
			app,
			perdure.NewActivity[string, int]("printLabel"),
			func(context.Context, string) (int, error) { return 0, nil },
		)
		testbed.StartWorker(f, f.client, app)
		f.submitAction("start", "labels-1", "name", "labels", "input", "1").
			assertContains("labels running stalled", `the activity "printLabel", stalled:`, "decoding the input")
	})
}
