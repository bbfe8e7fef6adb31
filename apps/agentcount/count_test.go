package main

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestCountPrintsRankingsAndJSON(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 300, Agents: 20}, nil)

	table := testbed.Output(
		t,
		fixture.newCommand("count",
			"--settings", defaultSettingsFile, "--store", "data", "--process-id", "p", "--top", "1"),
	)
	report := fixture.assertExactReport(
		testbed.Output(t, fixture.newCommand("count", "--store", "data", "--process-id", "p", "--json")),
	)

	expected := "Top agents overall (listings: 300) 1 " + strconv.Itoa(
		report.Agents[0].NormalCount,
	) + " Wester Wonen #24000 Top agents with a garden (listings: 75) 1 "
	if !strings.HasPrefix(strings.Join(strings.Fields(table), " "), expected) || fixture.api.GetRequestCount() != 12+3 {
		t.Errorf("unexpected output after %d requests:\n%s", fixture.api.GetRequestCount(), table)
	}
}

func TestCountResumesAfterKill(t *testing.T) {
	api := &fakeapi.API{Listings: 1000, Agents: 40}
	var unblocked atomic.Bool
	var earlyPageRequests atomic.Int64
	fixture := newCLIFixture(t, api, func(w http.ResponseWriter, r *http.Request) {
		if page, _ := strconv.Atoi(r.FormValue("page")); page <= 20 {
			earlyPageRequests.Add(1)
		} else if !unblocked.Load() {
			<-r.Context().Done()
			return
		}
		api.ServeHTTP(w, r)
	})
	first := testbed.Start(t, fixture.newCommand("count", unlimitedRateFlag))
	id := first.WaitForOutput(`Began process (\S+)\.`)[0]
	first.WaitForOutput(`750 of 1250 listings`)
	first.Kill()
	unblocked.Store(true)

	report := fixture.assertExactReport(testbed.Output(t, fixture.newCommand("count", unlimitedRateFlag, "--json")))

	if report.Progress.ProcessID != id || earlyPageRequests.Load() != 20+10 {
		t.Errorf("resumed process %s, expected %s; got %d requests for saved pages, expected 30",
			report.Progress.ProcessID, id, earlyPageRequests.Load())
	}
}

func TestCountReportsInvalidKeyAndEnvironmentOverridesIt(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 60, Agents: 5}, nil)
	fixture.saveSettings("mistyped", "")

	output, err := fixture.newCommand("count", "--process-id", "p").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "check ApiKey") ||
		strings.Contains(string(output), "mistyped") ||
		fixture.api.GetRequestCount() != 2 {
		t.Errorf("after %d requests got error %v:\n%s", fixture.api.GetRequestCount(), err, output)
	}

	retryCommand := fixture.newCommand("count", "--process-id", "p", "--json")
	retryCommand.Env = append(retryCommand.Env, "ApiKey="+fakeapi.Key)
	fixture.assertExactReport(testbed.Output(t, retryCommand))
}

func TestAPIKeyIsRedactedFromHistoryAndLog(t *testing.T) {
	api := &fakeapi.API{Listings: 60, Agents: 5}
	var failed atomic.Bool
	fixture := newCLIFixture(t, api, func(w http.ResponseWriter, r *http.Request) {
		if !failed.Swap(true) {
			panic(http.ErrAbortHandler) // the client's error for this contains the URL
		}
		api.ServeHTTP(w, r)
	})
	server := testbed.StartServer(t)

	output, err := fixture.newCommand("count", "--endpoint", server.GRPC).CombinedOutput()

	testbed.Must(t, err)
	var histories []byte
	client := testbed.Dial(t, server.GRPC)
	for run, err := range client.Instances(t.Context(), perdure.InstanceFilter{}) {
		testbed.Must(t, err)
		history, err := client.History(t.Context(), run.ID)
		testbed.Must(t, err)
		text, err := json.Marshal(history)
		testbed.Must(t, err)
		histories = append(histories, text...)
	}
	for _, text := range []string{string(output), string(histories)} {
		if !strings.Contains(text, "cannot be reached") || strings.Contains(text, fakeapi.Key) {
			t.Errorf("expected the failure without the key, got %.2000s", text)
		}
	}
}

func TestCountRejectsResumeWithDifferentSource(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 60, Agents: 5}, nil)
	fixture.writeFile("sold.json",
		`{"url": "`+fixture.baseURL+`{key}/?page={page}&pagesize=25", "items": "$.Objects", "id": "$.Id", "group": "$.IsVerkocht"}`)

	table := testbed.Output(t, fixture.newCommand("count", "--source", "sold.json", "--process-id", "p"))

	if strings.Join(strings.Fields(table), " ") != "Top agents overall (listings: 60) 1 54 false 2 6 true" {
		t.Errorf("got:\n%s", table)
	}
	testbed.AssertFails(t, fixture.newCommand("count", "--process-id", "p"), "counts the source sold.json")
}

func TestCountRejectsInvalidSettings(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{}, nil)
	testbed.AssertFails(t, fixture.newCommand("count", "--rate", "100"), "--rate", "100/m")
	testbed.AssertFails(t, fixture.newCommand("count", "--parallel", "0"), "--parallel")
	testbed.AssertFails(t, fixture.newCommand("count", "--settings", "missing.json"), "missing.json")
	for text, cause := range map[string]string{
		`{"Values": {}}`: "ApiBaseUrl is not set",
		`{"Values": {"ApiBaseUrl": "localhost/json/", "ApiKey": "k"}}`:                 "http or https",
		`{"Values": {"ApiBaseUrl": "` + fixture.baseURL + `", "ApiKey": "<api key>"}}`: "ApiKey is not set",
		`{"IsEncrypted": true, "Values": {}}`:                                          "encrypted",
		`{"ApiKey": "k"}`:                                                              `"Values"`,
		"{\n\"Values\": {\"a\": 1 \"b\": 2}}":                                          "line 2",
	} {
		fixture.writeFile(defaultSettingsFile, text)
		testbed.AssertFails(t, fixture.newCommand("count"), cause)
	}
}

func TestDemoCountsExactlyDespiteInjectedFaults(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 3100, Agents: 180}, nil)
	var stderr strings.Builder
	demo := fixture.newCommand("demo", unlimitedRateFlag, "--json")
	demo.Stderr = &stderr

	output, err := demo.Output()

	testbed.Must(t, err)
	fixture.assertExactReport(string(output))
	if text := stderr.String(); !strings.Contains(text, "fake") || !strings.Contains(text, "XML") ||
		!strings.Contains(text, "throttled") ||
		fixture.api.GetRequestCount() > 0 {
		t.Errorf("the configured API got %d requests, and the demo printed:\n%s", fixture.api.GetRequestCount(), text)
	}
}

func TestSanitizeForTerminalRemovesControlCharacters(t *testing.T) {
	testbed.AssertEqual(t, sanitizeForTerminal("a\x1b[2J\tb\u202Eé"), "a [2J b é")
}
