package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/engine/web"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func openEngine(t *testing.T) *engine.Engine {
	t.Helper()
	eng, err := engine.Open(t.TempDir(), engine.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, eng.Close()) })
	return eng
}

// hostApp is a program's own mux, with the handler under /perdure.
type hostApp struct {
	*testing.T
	mux *http.ServeMux
	// remoteAddr is the RemoteAddr of each request.
	remoteAddr string
}

func mountHandler(t *testing.T, eng *engine.Engine, options ...web.Option) hostApp {
	t.Helper()
	handler, err := web.Handler(eng, append(options, web.Prefix("/perdure"))...)
	testbed.Must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/perdure/", handler)
	return hostApp{T: t, mux: mux, remoteAddr: "127.0.0.1:50000"}
}

func (a hostApp) assertResponse(method, url, header string, expectedStatus int, expectedBody string) {
	a.Helper()
	request, recorder := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	request.RemoteAddr = a.remoteAddr
	if name, value, ok := strings.Cut(header, ": "); ok {
		request.Header.Set(name, value)
	}
	a.mux.ServeHTTP(recorder, request)
	if recorder.Code != expectedStatus || !strings.Contains(recorder.Body.String(), expectedBody) {
		a.Errorf("%s %s returned %d %.500s, expected %d with %s",
			method, url, recorder.Code, recorder.Body, expectedStatus, expectedBody)
	}
}

const (
	localURL      = "http://localhost/perdure"
	remoteAddress = "192.0.2.1:50000"
)

func TestHandlerServesUnderPrefixUntilEngineCloses(t *testing.T) {
	eng := openEngine(t)
	a := mountHandler(t, eng)
	a.assertResponse("POST",
		localURL+"/api/orchestrations/greet?id=a/b", "", 202, `"status":"`+localURL+`/api/instances/a%2Fb"`)
	a.assertResponse("GET", localURL+"/api/instances/a%2Fb", "", 200, `"id":"a/b"`)
	a.assertResponse("GET", localURL+"/", "", 200, `href="/perdure/`)
	a.assertResponse("GET", localURL+"/openapi.json", "", 200, `"servers":[{"url":"/perdure"}]`)
	a.assertResponse("GET", localURL+"/metrics", "", 200, "perdure_runs_started_total 1")
	a.assertResponse("GET", localURL+"/healthz", "", 200, "ok")

	testbed.Must(t, eng.Close())
	for _, path := range []string{"/healthz", "/api/instances", "/api/instances/a%2Fb", "/api/hubs"} {
		a.assertResponse("GET", localURL+path, "", 503, "")
	}
}

func TestRemoteClientWithoutTokenRequiresAllowedHost(t *testing.T) {
	eng := openEngine(t)
	a := mountHandler(t, eng)
	a.assertResponse("GET", localURL+"/api/hubs", "X-Forwarded-For: 192.0.2.1", 403, "web.Token")
	a.remoteAddr = remoteAddress
	a.assertResponse("GET", localURL+"/api/hubs", "", 403, "web.Token")

	a = mountHandler(t, eng, web.InsecureNoToken("ops.example"))
	a.remoteAddr = remoteAddress
	a.assertResponse("GET", "http://ops.example/perdure/api/hubs", "", 200, "items")
	a.assertResponse("GET", "http://rebound.example/perdure/api/hubs", "", 403, "host")
}

func TestTokenAuthorizesRemoteClient(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens")
	testbed.Must(t, os.WriteFile(file, []byte("a-token-for-reading read-only\n"), 0o600))
	a := mountHandler(t, openEngine(t), web.Token("secret"), web.TokenFile(file))
	a.remoteAddr = remoteAddress
	const start = "http://ops.example/perdure/api/orchestrations/greet"
	a.assertResponse("POST", start, "", 401, "token")
	a.assertResponse("POST", start, "Authorization: Bearer a-token-for-reading", 403, "only reading")
	a.assertResponse("POST", start, "Authorization: Bearer secret", 202, "links")
}

func TestHandlerRejectsInvalidOption(t *testing.T) {
	eng := openEngine(t)
	for expected, option := range map[string]web.Option{
		"the token is empty": web.Token(""),
		"token file":         web.TokenFile(filepath.Join(t.TempDir(), "missing")),
		"must start with /":  web.Prefix("perdure"),
		"plain name":         web.InsecureNoToken("https://ops.example"),
	} {
		if _, err := web.Handler(eng, option); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestEnginePackageDoesNotLinkHTTPAPI(t *testing.T) {
	linked := testbed.Output(
		t, exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/perdure-dev/perdure/engine"),
	)
	for _, dependency := range []string{"prometheus/promhttp", "internal/server/api/dashboard", "internal/server/api/httpapi"} {
		if strings.Contains(linked, dependency) {
			t.Errorf("package engine links %s", dependency)
		}
	}
}
