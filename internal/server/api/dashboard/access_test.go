package dashboard_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// newFixtureWithTokens has the run "ours" in the default hub, and "theirs" in the hub "tenant".
func newFixtureWithTokens(t *testing.T) *fixture {
	tokens := new(auth.Tokens)
	for token, grant := range map[string]auth.Grant{"admin": {}, "reader": {ReadOnly: true}, "tenant": {Hub: "tenant"}} {
		testbed.Must(t, tokens.Add(token, grant))
	}
	f := newFixtureWithGuard(t, httpguard.Config{Tokens: tokens})
	startRun(f, ship, "ours", "")
	_, err := perdure.Start(t.Context(), f.engine.Client(perdure.Hub("tenant")), ship, "", perdure.ID("theirs"))
	testbed.Must(t, err)
	return f
}

var allPageURLs = []string{
	"/?",
	"/runs?",
	"/run?id=ours",
	"/payload?id=ours&of=input",
	"/entities?",
	"/entity?id=@a@b",
	"/parked?",
	"/failed-signals?",
	"/act?do=start",
}

func TestPagesRequireToken(t *testing.T) {
	f := newFixtureWithTokens(t)
	for _, target := range allPageURLs {
		f.get(target).assertStatus(http.StatusUnauthorized).assertContains("Log in").assertNotContains("ours", "tenant")
	}
	f.post("/act", "do", "terminate", "id", "ours").assertStatus(http.StatusUnauthorized)
	f.get("/static/base.css").assertStatus(http.StatusOK)
}

func TestLoginRedirectsOnlyToDashboardPages(t *testing.T) {
	f := newFixtureWithTokens(t)
	for next, expected := range map[string]string{
		"/run?id=a%2Fb": "/run?id=a%2Fb", "//localhost:1": "/", "http://localhost:1/runs": "/runs", `/\localhost`: "/", "": "/",
	} {
		if actual := f.post("/login", "token", "admin", "next", next).
			assertStatus(http.StatusSeeOther).
			Header().
			Get("Location"); actual != expected {
			t.Errorf("a login for %q leads to %q, expected %q", next, actual, expected)
		}
	}
}

func TestReadOnlyTokenGetsNoRunActions(t *testing.T) {
	f := newFixtureWithTokens(t)
	f.token = "reader"
	for _, target := range []string{"/runs", buildRunURL("ours")} {
		f.get(target).assertContains("ours").assertNotContains("Suspend ", "Start a run")
	}
	f.get("/act?do=terminate&id=ours").assertStatus(http.StatusForbidden)
	f.post("/act", "do", "terminate", "id", "ours").assertStatus(http.StatusForbidden).assertContains("only reading")
	if status := f.getRun("ours").Status; status != perdure.Pending {
		t.Fatalf("the run is %s", status)
	}
}

func TestHubTokenCannotAccessOtherHubs(t *testing.T) {
	f := newFixtureWithTokens(t)
	f.token = "tenant"
	f.get("/").assertContains("theirs", "1 in all", "1 waiting").assertNotContains("ours", "default")
	for _, target := range allPageURLs {
		f.get(target + "&taskhub=default").assertStatus(http.StatusForbidden).assertNotContains("ours")
	}
	f.post("/act?taskhub=default", "do", "terminate", "id", "ours").assertStatus(http.StatusForbidden)
}

func TestLinksPreserveSelectedHub(t *testing.T) {
	f := newFixtureWithTokens(t)
	f.token = "admin"
	tenant := f.get(f.get("/").assertNotContains("theirs").findLink("tenant"))
	run := f.get(f.get(tenant.findLink("Runs")).assertNotContains("ours").findLink("theirs"))
	f.get(run.findLink("Terminate")).assertContains("Task hub tenant")
	f.get(run.findLink("default")).assertContains("ours")
}

func TestContentSecurityPolicyForbidsInlineAndExternalScripts(t *testing.T) {
	policy := newFixture(t).get("/").Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'; script-src 'self';") || strings.Contains(policy, "unsafe") {
		t.Fatalf("the policy is %q", policy)
	}
}
