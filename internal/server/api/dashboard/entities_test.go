package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)"`)

// getHiddenFields returns the names and values of a form's hidden inputs, in the format that post takes.
func (r response) getHiddenFields() (pairs []string) {
	for _, match := range hiddenInput.FindAllStringSubmatch(r.Body.String(), -1) {
		pairs = append(pairs, match[1], match[2])
	}
	return pairs
}

// submitForm opens the form at link, sends it, and returns the page that follows.
func (f *fixture) submitForm(link string) response {
	f.Helper()
	sent := f.post("/act", f.get(link).assertStatus(http.StatusOK).getHiddenFields()...).
		assertStatus(http.StatusSeeOther)
	testbed.AdvanceTime(time.Second)
	return f.get(sent.Header().Get("Location")).assertStatus(http.StatusOK)
}

func TestFailedSignalIsShownAndDiscarded(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		const input = `{"cents":9007199254740993}`
		entity := f.submitAction("signal", "@account@ada", "name", "add", "input", input).
			assertContains("no state yet", "oldest first", input, "decoding the input")
		f.get("/").assertContains("Failed signals: 1.")
		list := f.get("/failed-signals").assertContains("@account@ada add id", input)
		if actual := f.get(list.findLink("<code>")).assertStatus(http.StatusOK).Body.String(); actual != input {
			f.Errorf("the input link returns %q, expected %q", actual, input)
		}

		f.submitForm(entity.findLink("Discard")).
			assertContains("Signal discarded", "@account@ada").
			assertNotContains("oldest first")
		f.get(buildEntityURL("@account@ada")).assertStatus(http.StatusNotFound)
		f.get("/").assertNotContains("Failed signals:")
		f.post("/act", f.get(list.findLink("Retry")).getHiddenFields()...).
			assertStatus(http.StatusNotFound).
			assertContains("no failed signal")
	})
}

func TestBlockedOperationIsSkippedAndRetried(t *testing.T) {
	simulate(t, func(f *fixture) {
		entity := f.submitAction("signal", "@account@ada", "name", "add", "input", "5").
			assertContains(`Blocked at the operation "add", which no connected worker takes`)
		f.get("/entities").assertContains("@account@ada blocked")
		f.get("/").assertContains("account entity, operation add").assertNotContains("version")
		f.submitForm(entity.findLink("Skip operation")).
			assertContains("Operation skipped", "OperationSkipped").
			assertNotContains("Blocked at", "Skip operation")
		f.post("/act", "do", "skip", "id", "@account@ada").
			assertStatus(http.StatusConflict).
			assertContains("no blocked operation")

		f.startWorker()
		f.submitForm(f.get("/failed-signals").findLink("Retry")).
			assertContains("Signal queued again", "There are no failed signals")
		f.get(buildEntityURL("@account@ada")).assertContains(`"balance": 5`)
	})
}

func TestFailedSignalsOfOneEntityArePaginated(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		for range 100 {
			f.post("/act", "do", "signal", "id", "@account@ada", "name", "add", "input", `"first page"`).
				assertStatus(http.StatusSeeOther)
		}
		f.submitAction("signal", "@account@bob", "name", "add", "input", `"other entity"`)
		entity := f.submitAction("signal", "@account@ada", "name", "add", "input", `"second page"`).
			assertContains("The first 100").
			assertNotContains("second page")
		second := f.get(entity.findLink("Next page")).
			assertContains("second page").
			assertNotContains("first page", "other entity")
		f.get(second.findLink("<code>")).assertContains("second page")
		f.get("/").assertContains("Failed signals: 100 or more")
	})
}

func TestStalledEntityIsRepairedOnce(t *testing.T) {
	for action, expectedState := range map[string]string{"put": `"balance": 8`, "delete": `"balance": 5`} {
		simulate(t, func(f *fixture) {
			f.submitAction("put", "@account@ada", "state", `{"balance":"3"}`) // no worker can check it yet
			f.startWorker()
			f.submitAction("signal", "@account@ada", "name", "add", "input", "5").
				assertContains("Blocked at", "stalled", "balance")
			form := f.get("/act?do=" + action + "&id=" + url.QueryEscape("@account@ada"))
			fields := append(form.getHiddenFields(), "state", `{"balance":3}`)
			f.post("/act", fields...).assertStatus(http.StatusSeeOther)
			f.waitForText(buildEntityURL("@account@ada"), expectedState)

			rejected := f.post("/act", fields...).
				assertStatus(http.StatusConflict).
				assertContains("has changed since this form was opened")
			f.get(buildEntityURL("@account@ada")).assertContains(expectedState).assertNotContains("Blocked at")
			f.post("/act", append(rejected.getHiddenFields(), "state", "{}")...).assertStatus(http.StatusSeeOther)
		})
	}
}

func TestSetStateRejectsEmptyAndUndecodableState(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		testbed.AdvanceTime(time.Second)
		const state = `{"balance":9007199254740993}`
		entity := f.submitAction("put", "@account@ada", "state", state)
		f.post("/act", "do", "put", "id", "@account@ada", "state", " ").
			assertStatus(http.StatusBadRequest).
			assertContains("state is empty")
		f.post("/act", "do", "put", "id", "@account@ada", "state", `{"balance":true}`).
			assertStatus(http.StatusBadRequest).
			assertContains("No connected worker can decode", "balance")
		f.get(entity.findLink("Set state")).assertContains(state)
	})
}

func TestReadOnlyTokenGetsNoEntityActions(t *testing.T) {
	f := newFixtureWithTokens(t)
	f.token = "admin"
	for range 2 {
		f.post("/act", "do", "signal", "id", "@account@ada", "name", "add").assertStatus(http.StatusSeeOther)
	}
	f.post("/act", "do", "skip", "id", "@account@ada").assertStatus(http.StatusSeeOther)
	f.token = "reader"
	for _, target := range []string{"/failed-signals", buildEntityURL("@account@ada")} {
		if body := f.get(target).assertContains("OperationSkipped").Body.String(); strings.Contains(body, "/act?") {
			t.Errorf("%s links to an action", target)
		}
	}
	for _, action := range []string{"skip", "put", "retry-signal", "discard-signal"} {
		f.post("/act", "do", action, "id", "@account@ada").assertStatus(http.StatusForbidden)
	}
}
