package web_test

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/apps/agentcount/web"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const functionKey = "a key&more"

// agentNames is indexed by agent id. Each agent has fewer listings than the previous one.
var agentNames = []string{
	"Reiger & Zonen o/g",
	`<img src=x onerror="console.error('ran')">`,
	"Désirée Kwast Vastgoed",
	"</script><b>bold</b>",
	strings.Repeat("Langenaam",
		9),
	`=HYPERLINK("x")`,
	"Tulp;+1",
	" @home",
	"Anker, \"de\" Makelaar",
	"\u202Eredrow",
	"-1",
	"Wester",
}

// webFixture serves the web handler behind functionKey, with a source that has two pages per search.
type webFixture struct {
	*testing.T
	url     string
	service counting.Service
	// Requests for page 2 are throttled while throttled is set, and fail while failing is set.
	throttled, failing atomic.Bool
}

func newWebFixture(t *testing.T) *webFixture {
	fixture := &webFixture{T: t}
	plan := counting.Plan{Source: "test", HasGarden: true, Parallel: 2}
	fixture.service = counting.Service{Client: testbed.New(t, testbed.Embedded, node.Config{}).Client(), Plan: plan}
	testbed.StartWorker(t, fixture.service.Client, counting.NewApp(counting.Config{
		Plan:  plan,
		Fetch: fixture.fetchPage,
		Rate:  perdure.NewRateLimit("test", 1000, time.Second),
		Log:   slog.New(slog.DiscardHandler),
	}))
	handler, err := web.NewHandler(fixture.service, "")
	testbed.Must(t, err)
	server := httptest.NewServer(appkit.Web{FunctionKey: functionKey}.RequireAuth(handler))
	t.Cleanup(server.Close)
	fixture.url = server.URL
	return fixture
}

func (fixture *webFixture) fetchPage(_ context.Context, r feed.Request) (feed.Page, error) {
	switch {
	case r.Number == 2 && fixture.throttled.Load():
		return feed.Page{}, perdure.Throttled(20 * time.Millisecond)
	case r.Number == 2 && fixture.failing.Load():
		return feed.Page{}, perdure.Permanent(errors.New("the API answered <b>badly</b>"))
	}
	page := feed.Page{Last: 2}
	for agent, name := range agentNames {
		listings := len(agentNames) - agent
		if r.Search == feed.Garden {
			listings = agent % 4
		}
		for n := range listings {
			page.Listings = append(
				page.Listings,
				feed.Listing{
					Fingerprint: feed.ComputeFingerprint(fmt.Sprint(r.Number, agent, n)),
					AgentID:     fmt.Sprint(agent),
					AgentName:   name,
				},
			)
		}
	}
	page.Total = 2 * len(page.Listings)
	return page, nil
}

func (fixture *webFixture) sendRequest(method, path, body string) (status int, responseBody string) {
	fixture.Helper()
	request, err := http.NewRequestWithContext(fixture.Context(), method, fixture.url+path, strings.NewReader(body))
	testbed.Must(fixture, err)
	request.Header.Set("x-functions-key", functionKey)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(fixture, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(fixture, err)
	return response.StatusCode, string(text)
}

func (fixture *webFixture) runCount(id string, page int) {
	fixture.Helper()
	status, responseBody := fixture.sendRequest("POST", "/api/messages", fmt.Sprintf(`{"ProcessId":%q,"MessageType":"BeginProcess","ObjectNumber":"%d"}`, id, page))
	if status != 202 {
		fixture.Fatalf("got %d %s", status, responseBody)
	}
	testbed.WaitUntil(fixture, "the process has ended", func() bool {
		progress, err := fixture.service.GetProgress(fixture.Context(), id)
		return err == nil && progress.Status != counting.Running
	})
}

func TestAPIResponsesHaveStableFieldNames(t *testing.T) {
	fixture := newWebFixture(t)
	fixture.runCount("a/b c", 1)
	for _, c := range []struct {
		method, path, body string
		status             int
		expectedBody       string
	}{
		{"GET", "/api/processes", "", 200, `"NormalProgress":156,"NumberOfNormalObjects":156,"IsNormalSearchDone":true,"GardenProgress":36,"NumberOfGardenObjects":36,"IsGardenSearchDone":true,"InErrorState":false`},
		{"GET", "/api/processes/a%2Fb%20c", "", 200, `{"AgentId":"11","AgentName":"Wester","NormalCount":2,"GardenCount":6}]`},
		{"GET", "/api/processes/a%2Fb%20c/rankings?top=1", "", 200, `"garden":[{"AgentId":"7"`},
		{"GET", "/api/processes/a%2Fb%20c/rankings?top=-1", "", 400, "top must be"},
		{"GET", "/api/processes/other", "", 404, "no process"},
		{"GET", "/api/processes/%00%ff/agents.csv", "", 404, "no process"},
		{"POST", "/api/processes/other/retry", "", 404, "no process"},
		{"POST", "/api/messages", `{"ProcessId":"other","MessageType":"SaveDetails","ObjectNumber":1}`, 400, "does not exist"},
		{"POST", "/api/messages", `{"ProcessId":"other"}`, 400, "MessageType"},
	} {
		status, responseBody := fixture.sendRequest(c.method, c.path, c.body)
		if status != c.status || !strings.Contains(responseBody, c.expectedBody) {
			t.Errorf("%s %s returned %d %s", c.method, c.path, status, responseBody)
		}
	}
}

func TestCSVEscapesFormulas(t *testing.T) {
	fixture := newWebFixture(t)
	fixture.runCount("p", 1)

	_, file := fixture.sendRequest("GET", "/api/processes/p/agents.csv", "")

	text, hasBOM := strings.CutPrefix(file, "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !hasBOM || len(rows) != 1+len(agentNames) {
		t.Fatalf("got %v from:\n%s", err, file)
	}
	expected := slices.Clone(agentNames)
	expected[5], expected[6], expected[7], expected[10] = `'=HYPERLINK("x")`, "Tulp;'+1", "' @home", "'-1"
	for agent, name := range expected {
		row := []string{fmt.Sprint(agent), name, fmt.Sprint(2 * (len(agentNames) - agent)), fmt.Sprint(agent % 4 * 2)}
		testbed.AssertEqual(t, rows[1+agent], row)
	}
}
