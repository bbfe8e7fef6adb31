package dashboard_test

import (
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/api/dashboard"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// fixture adds the dashboard's handler and a client to a testbed engine. It has no worker until a test starts one.
type fixture struct {
	testing.TB
	engine  *testbed.Fixture
	node    *node.Node
	handler http.Handler
	client  *perdure.Client
	// token is sent as the bearer token of every request.
	token string
}

func newFixture(t testing.TB) *fixture { return newFixtureWithGuard(t, httpguard.Config{}) }

func newFixtureWithGuard(t testing.TB, config httpguard.Config) *fixture {
	return attachDashboard(t, testbed.New(t, testbed.Embedded, node.Config{}), config)
}

func newFixtureOnStore(t testing.TB, store storage.Store) *fixture {
	return attachDashboard(t, testbed.NewEmbeddedOnStore(t, store, node.Config{}), httpguard.Config{})
}

// simulate runs test under simulated time, which starts at 2000-01-01T00:00Z.
func simulate(t *testing.T, test func(*fixture)) {
	testbed.Simulate(t, node.Config{}, func(t *testing.T, engine *testbed.Fixture) {
		test(attachDashboard(t, engine, httpguard.Config{}))
	})
}

func attachDashboard(t testing.TB, engine *testbed.Fixture, config httpguard.Config) *fixture {
	return &fixture{
		TB:      t,
		engine:  engine,
		node:    engine.Node(),
		handler: newHandler(t, engine.Node(), config),
		client:  engine.Client(),
	}
}

func newHandler(t testing.TB, n *node.Node, config httpguard.Config) http.Handler {
	guard, err := httpguard.New(config)
	testbed.Must(t, err)
	return guard.Protect(dashboard.New(n, guard))
}

// startServer returns the address of a server on loopback.
func (f *fixture) startServer() string {
	server := httptest.NewServer(f.handler)
	f.Cleanup(server.Close)
	return server.URL
}

type response struct {
	testing.TB
	*httptest.ResponseRecorder
}

func (f *fixture) sendRequest(method, target string, body io.Reader) response {
	request := httptest.NewRequestWithContext(f.Context(), method, "http://localhost"+target, body)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}
	r := response{TB: f, ResponseRecorder: httptest.NewRecorder()}
	f.handler.ServeHTTP(r.ResponseRecorder, request)
	return r
}

func (f *fixture) get(target string) response { return f.sendRequest(http.MethodGet, target, nil) }

// post submits a form. pairs alternates field names and values.
func (f *fixture) post(target string, pairs ...string) response {
	form := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return f.sendRequest(http.MethodPost, target, strings.NewReader(form.Encode()))
}

// waitForText waits until the page at target contains text.
func (f *fixture) waitForText(target, text string) {
	f.Helper()
	testbed.WaitUntil(f, target+" shows "+text, func() bool { return strings.Contains(f.get(target).getText(), text) })
}

var htmlTagPattern = regexp.MustCompile(`<[^>]*>`)

// getText returns the body without HTML tags, with whitespace collapsed.
func (r response) getText() string {
	return html.UnescapeString(strings.Join(strings.Fields(htmlTagPattern.ReplaceAllString(r.Body.String(), " ")), " "))
}

func (r response) assertStatus(status int) response {
	r.Helper()
	if r.Code != status {
		r.Fatalf("got the status %d, expected %d: %s", r.Code, status, r.getText())
	}
	return r
}

func (r response) assertContains(texts ...string) response {
	r.Helper()
	testbed.AssertContains(r, r.getText(), texts...)
	return r
}

func (r response) assertNotContains(texts ...string) response {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(r.getText(), text) {
			r.Fatalf("the page contains the unexpected text %q: %.3000s", text, r.getText())
		}
	}
	return r
}

// findLink returns the URL of the first link whose text starts with label, or "".
func (r response) findLink(label string) string {
	found := regexp.MustCompile(`href="([^"#]*)[^>]*>` + regexp.QuoteMeta(label)).FindStringSubmatch(r.Body.String())
	if found == nil {
		return ""
	}
	return html.UnescapeString(found[1])
}

func buildRunURL(id string) string    { return "/run?id=" + url.QueryEscape(id) }
func buildEntityURL(id string) string { return "/entity?id=" + url.QueryEscape(id) }
