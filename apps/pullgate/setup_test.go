package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// mockBackend records the last request and calls a replaceable handler, which initially sends emptyResponse.
type mockBackend struct {
	*httptest.Server
	handler     atomic.Pointer[http.HandlerFunc]
	lastRequest atomic.Pointer[recordedRequest]
}

type recordedRequest struct {
	*http.Request
	body string
}

func startBackend(t testing.TB) *mockBackend {
	b := new(mockBackend)
	b.setResponse(emptyResponse)
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.lastRequest.Store(&recordedRequest{Request: r, body: string(body)})
		w.Header().Set("Content-Type", soapContentType)
		w.Header().Set("From", "backend")
		(*b.handler.Load())(w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

func (b *mockBackend) setHandler(handler http.HandlerFunc) { b.handler.Store(&handler) }

func (b *mockBackend) setResponse(body string) {
	b.setHandler(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
}

// gateClient sends requests to one gate's public and admin listeners.
type gateClient struct {
	t                   testing.TB
	client              *http.Client
	publicURL, adminURL string
}

// startGate runs a gate in this process.
func startGate(t testing.TB, b *mockBackend, config cache.Config, flagTTL time.Duration) gateClient {
	registry, err := indexPartners(testPartners)
	testbed.Must(t, err)
	config.Timeout, config.Log = time.Minute, testbed.NewLogger(t)
	config.Gather = redisGather
	store, err := cache.Open(config)
	testbed.Must(t, err)
	t.Cleanup(store.Close)
	targetURL, err := url.Parse(b.URL)
	testbed.Must(t, err)
	g := newGate(targetURL, registry, store, flagTTL, testbed.NewLogger(t))
	public := httptest.NewServer(g.newPublicHandler())
	admin := httptest.NewServer(g.newAdminHandler())
	t.Cleanup(public.Close)
	t.Cleanup(admin.Close)
	return gateClient{t: t, client: public.Client(), publicURL: public.URL, adminURL: admin.URL}
}

// startFlaggedGate starts a gate at which the channel of bakeryPull is flagged empty.
func startFlaggedGate(t *testing.T) (gateClient, *mockBackend) {
	b := startBackend(t)
	g := startGate(t, b, cache.Config{}, time.Hour)
	g.assertSetsFlag(bakeryPull)
	return g, b
}

func writePartnersFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "partners.json")
	testbed.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// startProcess runs the pullgate binary. flags override the default arguments.
func startProcess(t testing.TB, b *mockBackend, partnerList []partner, flags ...string) (gateClient, *testbed.Process) {
	file, err := json.Marshal(partnerList)
	testbed.Must(t, err)
	args := []string{
		"serve",
		"--backend",
		b.URL,
		"--partners",
		writePartnersFile(t, string(file)),
		"--http",
		"127.0.0.1:0",
		"--admin",
		"127.0.0.1:0",
		"--empty-for",
		"1h",
		"--redis-timeout",
		"1m",
	}
	process := testbed.Start(t, newPullgateCommand(t, append(args, flags...)...))
	addresses := process.WaitForOutput(`msg=serving http=(\S+) admin=(\S+) `)
	return gateClient{
		t:         t,
		client:    http.DefaultClient,
		publicURL: "http://" + addresses[0],
		adminURL:  "http://" + addresses[1],
	}, process
}

func newPullgateCommand(t testing.TB, args ...string) *exec.Cmd {
	cmd := testbed.Command(t, testbed.Build(t, "apps/pullgate"), args...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "PULLGATE_") })
	return cmd
}

type httpResult struct {
	status int
	header http.Header
	body   string
}

// getResponder returns "backend" or "gate", or else the status and body.
func (r httpResult) getResponder() string {
	if r.header.Get("From") != "" {
		return "backend"
	} else if r.status == http.StatusOK {
		return "gate"
	}
	return fmt.Sprint(r.status, r.body)
}

// sendRequest takes headers as alternating names and values. It returns an error as the result's body, so any goroutine
// can call it.
func (v gateClient) sendRequest(method, targetURL, body string, headers ...string) httpResult {
	r, err := http.NewRequestWithContext(v.t.Context(), method, targetURL, strings.NewReader(body))
	if err != nil {
		return httpResult{body: err.Error()}
	}
	r.Header.Set("Content-Type", soapContentType)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := v.client.Do(r)
	if err != nil {
		return httpResult{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return httpResult{status: response.StatusCode, header: response.Header, body: string(text)}
}

func (v gateClient) sendPull(body string, headers ...string) httpResult {
	return v.sendRequest(http.MethodPost, v.publicURL, body, headers...)
}

// assertSetsFlag sends pull twice, and checks that the backend answers the first and the gate the second.
func (v gateClient) assertSetsFlag(pull string) {
	v.t.Helper()
	testbed.AssertEqual(v.t, v.sendPull(pull).getResponder(), "backend")
	testbed.AssertEqual(v.t, v.sendPull(pull).getResponder(), "gate")
}

func (v gateClient) sendInvalidate(organisation string) int {
	return v.sendRequest(http.MethodPost, v.adminURL+"/invalidate?organisation="+url.QueryEscape(organisation),
		"").status
}

func (v gateClient) getMetrics() string {
	return v.sendRequest(http.MethodGet, v.adminURL+"/metrics", "").body
}
