package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/testutil/browsertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startBrowser fails the test on a JavaScript error, and on a violation of the Content-Security-Policy.
func startBrowser(t *testing.T) *browsertest.Browser {
	b := browsertest.Start(t)
	t.Cleanup(func() {
		if errors := b.Errors(); len(errors) > 0 {
			t.Errorf("the browser reported %q", errors)
		}
	})
	return b
}

func TestLoginAndRunActionsUnderPathPrefix(t *testing.T) {
	t.Parallel()
	tokens := new(auth.Tokens)
	testbed.Must(t, tokens.Add("open-sesame", auth.Grant{}))
	f := newFixtureWithGuard(t, httpguard.Config{Tokens: tokens, Prefix: "/ops/perdure"})
	f.startWorker()
	baseURL := f.startServer() + "/ops/perdure"
	b := startBrowser(t)

	b.Open(baseURL + "/runs?status=completed")
	b.Type("[name=token]", "wrong\r")
	b.WaitText("The token is not valid")
	b.Screenshot("login")
	b.Type("[name=token]", "open-sesame\r")
	b.WaitText("No run matches")

	b.Click(`a[href*="do=start"]`)
	b.Type("[name=name]", "checkout")
	b.Type("[name=id]", "..")
	b.Type("[name=input]", `{"customer": "ada", "cents": 5}`)
	b.Click(".primary")
	b.WaitText(`an event "approved"`)

	b.Click(`.waits a[href*="do=raise"]`)
	b.Type("[name=input]", `"by Grace"`)
	b.Click(".primary")
	b.Wait(`document.querySelector("#status .completed")`)
	if actual := string(f.getRun("..").Output); actual != `"by Grace"` {
		t.Errorf("the run's output is %s", actual)
	}

	b.Click(`nav a[href$="/runs"]`)
	b.Click("#select-all")
	b.Click(`button[value=purge]`)
	b.WaitText("× 2")
	b.Click(".primary")
	b.WaitText("No runs yet")

	b.Click(".menu summary")
	b.Click(".menu button")
	b.WaitText("Log in")
	b.Open(baseURL + "/runs")
	b.WaitText("Log in")
}

func TestLiveUpdatePreservesFocusAndSelection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWorker()
	baseURL := f.startServer()
	b := startBrowser(t)
	b.Resize(1000, 400)

	startRun(f, checkout, "order-1", order{Customer: "ada", Cents: 5})
	f.waitForText(buildRunURL("order-1"), `an event "approved"`)
	b.Open(baseURL + buildRunURL("order-1"))
	b.Click(".step.failed summary")
	browsertest.Eval[any](
		b,
		`window.message = document.querySelector(".step.failed .message"), message.scrollIntoView(), getSelection().selectAllChildren(message)`,
	)
	testbed.Must(t, perdure.Raise(t.Context(), f.client, approved, "order-1", "yes"))
	b.Wait(`document.querySelector("#status .completed")`)
	b.Wait(`message.checkVisibility() && message.getBoundingClientRect().top < innerHeight && scrollY > 0`)
	b.Wait(
		`getSelection().toString().trim() === "the card has expired" && document.activeElement.matches(".step.failed summary")`,
	)

	startRun(f, audit, "selected", "a")
	startRun(f, audit, "unselected", "b")
	f.waitForText(buildRunURL("selected"), "an event")
	f.waitForText(buildRunURL("unselected"), "an event")
	b.Open(baseURL + "/runs?status=running")
	b.Click(`[value="selected"]`)
	b.Type("[name=q]", "half a wor")
	for _, id := range []string{"selected", "unselected"} {
		testbed.Must(t, f.client.Terminate(t.Context(), id, ""))
	}
	startRun(f, audit, "newcomer", "c")
	b.Wait(`document.querySelector("[value=newcomer]") && !document.querySelector("[value=unselected]")`)
	b.Wait(`document.querySelector("[value=selected]").checked && document.activeElement.value === "half a wor"`)
}

func TestLiveIndicatorShowsOfflineAndPaused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		f.handler.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	b := startBrowser(t)

	b.Open(server.URL + "/runs")
	down.Store(true)
	b.WaitText("Offline")
	startRun(f, ship, "meanwhile", "")
	down.Store(false)
	b.WaitText("meanwhile")
	b.WaitText("Live")

	b.Click("#live")
	b.WaitText("Paused")
	startRun(f, ship, "unseen", "")
	browsertest.Eval[any](b, "refreshPage()")
	if strings.Contains(b.Text(), "unseen") {
		t.Error("a paused page changed")
	}
}

func TestPagesEscapeMarkupAndFitMobileViewport(t *testing.T) {
	t.Parallel()
	const markup = `"'></textarea></title><img src=x class=planted>&amp;{{.}}/../?#%`
	text := markup + strings.Repeat("W", 24)
	f := newFixture(t)
	f.startWorker()
	startRun(f, checkout, text, order{Customer: text, Cents: 1}, perdure.Tags(map[string]string{markup: markup}))
	f.waitForText(buildRunURL(text), `an event "approved"`)
	executeRun(f, renewal, "f"+markup, text)
	startRun(f, audit, "h"+markup, text)
	f.waitForText(buildRunURL("h"+markup), "an event")
	startRun(f, audit, "w"+markup, text)
	// Go's JSON would escape the markup, so these payloads are written out.
	raw := strconv.Quote(text)
	f.post("/act", "do", "start", "id", "unserved", "name", text, "input", raw).assertStatus(http.StatusSeeOther)
	f.post("/act", "do", "start", "id", "raw", "name", "ship", "input", raw).assertStatus(http.StatusSeeOther)
	f.waitForText(buildRunURL("raw"), "run completed")
	state := &protocol.EntityMetadata{InstanceId: "@raw@1", SerializedState: protocol.Optional(text)}
	_, err := f.node.Do(
		t.Context(),
		protocol.DefaultHub,
		&protocol.Request{Call: &protocol.Request_PutEntity{PutEntity: state}},
	)
	testbed.Must(t, err)
	f.startParkedRun("p" + markup)
	for range 2 { // the first is skipped, and the second blocks the queue
		f.post("/act", "do", "signal", "id", "@account@f"+markup, "name", text, "input", raw).
			assertStatus(http.StatusSeeOther)
	}
	f.post("/act", "do", "skip", "id", "@account@f"+markup).assertStatus(http.StatusSeeOther)
	baseURL := f.startServer()
	b := startBrowser(t)
	b.Resize(360, 700)

	query := strings.TrimPrefix(buildRunURL(text), "/run?id=")
	for i, target := range []string{
		"/", "/runs", "/runs?q=" + query, "/entities", "/parked", buildEntityURL("@account@" + text),
		buildRunURL(text), buildRunURL(text) + "&view=events", buildRunURL("f" + markup), buildRunURL("w" + markup), buildRunURL("unserved"), buildRunURL(markup),
		buildRunURL("raw"), buildRunURL("raw") + "&view=events", buildEntityURL("@raw@1"),
		"/failed-signals", buildEntityURL("@account@f" + markup), "/act?do=discard-signal&id=@a@b&signal=" + query,
		"/act?do=raise&id=" + query + "&name=" + query + "&input=" + query,
	} {
		b.Open(baseURL + target)
		browsertest.Eval[any](
			b,
			`refreshPage().then(() => document.querySelectorAll("main details").forEach(d => d.open = true))`,
		)
		b.Screenshot(fmt.Sprint("markup-", i))
		if browsertest.Eval[bool](b, `!!document.querySelector(".planted")`) ||
			!strings.Contains(b.Text(), "<img src=x class=planted>") {
			t.Errorf("%s does not show the markup as text:\n%s", target, b.Text())
		}
		if extra := browsertest.Eval[int](
			b,
			"document.documentElement.scrollWidth - document.documentElement.clientWidth",
		); extra > 0 {
			t.Errorf("%s is %d pixels too wide", target, extra)
		}
	}

	b.Open(baseURL + buildRunURL("raw"))
	b.Click(".payload a")
	b.Wait(`document.contentType === "text/plain"`)
	b.WaitText(raw)
}

func TestOperatorUnblocksEntityInBrowser(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWorker()
	for _, signal := range [][2]string{{"add", `{"cents":250}`}, {"addInterest", "0.03"}, {"add", "5"}} {
		f.post("/act", "do", "signal", "id", "@account@ada", "name", signal[0], "input", signal[1]).
			assertStatus(http.StatusSeeOther)
	}
	f.waitForText(buildEntityURL("@account@ada"), `Blocked at the operation "addinterest"`)
	baseURL := f.startServer()
	b := startBrowser(t)

	b.Open(baseURL + "/")
	b.WaitText("Failed signals: 1")
	b.Screenshot("overview-failed-signals")
	b.Open(baseURL + buildEntityURL("@account@ada"))
	b.Screenshot("entity-blocked")
	b.Click(`a[href*="do=skip"]`)
	b.Click(".primary")
	b.WaitText(`"balance": 5`)

	b.Click(`a[href*="do=put"]`)
	b.Wait(`document.querySelector("textarea")?.value === '{"balance":5}'`)
	b.Screenshot("set-state")
	b.Click(".primary")
	b.WaitText("State set")

	b.Click(`nav a[href$="/failed-signals"]`)
	b.WaitText("Each entity keeps")
	b.Screenshot("failed-signals")
	b.Click(`a[href*="do=discard-signal"]`)
	b.Click(".primary")
	b.WaitText("Signal discarded")
	b.Wait(`document.querySelectorAll(".signals tbody tr").length === 1`)
}
