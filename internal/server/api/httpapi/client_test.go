package httpapi_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/api/httpapi"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const origin = "http://localhost:8082"

// apiClient sends requests to the handler of a testbed engine, which has a worker for newApp.
type apiClient struct {
	t       *testing.T
	engine  *testbed.Fixture
	sdk     *perdure.Client
	handler http.Handler

	// allowDuplicateNames makes validateResponse accept a response that repeats a JSON object member name.
	allowDuplicateNames bool
}

// simulateAPI runs test under simulated time, on a handler that requires no token.
func simulateAPI(t *testing.T, test func(*testing.T, *apiClient)) {
	simulateAPIWithGuard(t, httpguard.Config{}, test)
}

func simulateAPIWithGuard(t *testing.T, config httpguard.Config, test func(*testing.T, *apiClient)) {
	testbed.Simulate(t, node.Config{}, func(t *testing.T, engine *testbed.Fixture) {
		guard, err := httpguard.New(config)
		testbed.Must(t, err)
		sdk := engine.Client()
		testbed.StartWorker(t, sdk, newApp())
		handler := httpapi.NewHandler(engine.Node(), guard, http.NotFoundHandler())
		test(t, &apiClient{t: t, engine: engine, sdk: sdk, handler: handler})
	})
}

// sendRequest makes a request such as "GET /api/hubs", with headers such as "Taskhub: shop".
// It returns once the engine is idle, and validates the response against the OpenAPI document.
func (api *apiClient) sendRequest(line, body string, headers ...string) response {
	api.t.Helper()
	request, recorder := newRequest(api.t, origin, line, body, headers), httptest.NewRecorder()
	api.handler.ServeHTTP(recorder, request)
	synctest.Wait()
	actual := response{
		t:           api.t,
		requestLine: line,
		status:      recorder.Code,
		header:      recorder.Header(),
		body:        recorder.Body.String(),
	}
	validateResponse(api, request, actual)
	return actual
}

func (api *apiClient) get(path string, headers ...string) response {
	api.t.Helper()
	return api.sendRequest("GET "+path, "", headers...)
}

func (api *apiClient) post(path, body string, headers ...string) response {
	api.t.Helper()
	return api.sendRequest("POST "+path, body, headers...)
}

// startRun starts a run without an input.
func (api *apiClient) startRun(name, id string) {
	api.t.Helper()
	api.post("/api/orchestrations/"+name+"?id="+id, "").assertStatus(202)
}

func (api *apiClient) assertRunStatus(id, status string) {
	api.t.Helper()
	api.get("/api/instances/"+id).assertStatus(200, `"status":"`+status+`"`)
}

func newRequest(t testing.TB, origin, line, body string, headers []string) *http.Request {
	t.Helper()
	method, target, _ := strings.Cut(line, " ")
	url := origin + strings.TrimPrefix(target, origin)
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testbed.Must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	return request
}

var httpClient = &http.Client{
	// A reused connection could lead to a server that has since been killed.
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// sendToServer is like apiClient.sendRequest, for a real server.
func sendToServer(t testing.TB, server *testbed.Server, line, body string, headers ...string) response {
	t.Helper()
	actual, err := httpClient.Do(newRequest(t, "http://"+server.HTTP, line, body, headers))
	testbed.Must(t, err)
	defer actual.Body.Close()
	text, err := io.ReadAll(actual.Body)
	testbed.Must(t, err)
	return response{t: t, requestLine: line, status: actual.StatusCode, header: actual.Header, body: string(text)}
}

type response struct {
	t           testing.TB
	requestLine string
	status      int
	header      http.Header
	body        string
}

// assertStatus asserts the status, and that the body contains each of parts. An error must be problem+json.
func (r response) assertStatus(status int, parts ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.200s: got %d %.500s, expected %d", r.requestLine, r.status, r.body, status)
	}
	if status >= 400 && (r.header.Get("Content-Type") != httpguard.ProblemType ||
		decodeBody[httpguard.Problem](r).Status != status) {
		r.t.Errorf("%.200s: %s %.500s is not problem+json with a matching status",
			r.requestLine, r.header.Get("Content-Type"), r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Errorf("%.200s: %.1000s does not contain %.200s", r.requestLine, r.body, part)
		}
	}
	return r
}

// assertBody asserts the status 200 and the exact body.
func (r response) assertBody(body string) response {
	r.t.Helper()
	if r.assertStatus(200); r.body != body {
		r.t.Errorf("%.200s: got %.500s, expected %.500s", r.requestLine, r.body, body)
	}
	return r
}

func (r response) assertHeader(name, value string) response {
	r.t.Helper()
	if actual := r.header.Get(name); actual != value {
		r.t.Errorf("%.200s: %s is %q, expected %q", r.requestLine, name, actual, value)
	}
	return r
}

func decodeBody[T any](r response) (value T) {
	r.t.Helper()
	testbed.Must(r.t, json.Unmarshal([]byte(r.body), &value))
	return value
}

type acceptedResponse struct {
	ID    string
	Links struct{ Status, Output, History, Events, Terminate string }
}

// assertListedIDs follows every page of path, and asserts that the ids or keys, joined by spaces, equal expected.
func (api *apiClient) assertListedIDs(path, expected string) {
	api.t.Helper()
	var actual []string
	for cursor := ""; ; {
		page := decodeBody[struct {
			Items []struct{ ID, Key string }
			Next  string
		}](api.get(path + cursor).assertStatus(200))
		for _, item := range page.Items {
			actual = append(actual, item.ID+item.Key)
		}
		if cursor = "&cursor=" + page.Next; page.Next == "" {
			break
		}
	}
	if strings.Join(actual, " ") != expected {
		api.t.Errorf("%s lists %q, expected %s", path, actual, expected)
	}
}
