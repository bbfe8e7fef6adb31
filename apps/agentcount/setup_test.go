package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const unlimitedRateFlag = "--rate=1000000/s"

// cliFixture runs the program in a temporary directory against a fake API.
type cliFixture struct {
	testing.TB
	api                *fakeapi.API
	directory, baseURL string
}

// newCLIFixture serves handler, or api if handler is nil.
func newCLIFixture(t testing.TB, api *fakeapi.API, handler http.HandlerFunc) *cliFixture {
	if handler == nil {
		handler = api.ServeHTTP
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	fixture := &cliFixture{TB: t, api: api, directory: t.TempDir(), baseURL: server.URL + fakeapi.BasePath}
	fixture.saveSettings(fakeapi.Key, "<Storage account connection string>")
	return fixture
}

// saveSettings writes the settings file with a BOM and CRLF line endings, as a Windows editor would.
func (fixture *cliFixture) saveSettings(key, storage string) {
	fixture.writeFile(defaultSettingsFile, strings.ReplaceAll("\uFEFF"+fmt.Sprintf(`{
  "IsEncrypted": false,
  "Values": {
    "AzureWebJobsStorage": %q,
    "ApiBaseUrl": %q, // it must end in json/
    "ApiKey": %q,
  }
} // the end`, storage, fixture.baseURL, key), "\n", "\r\n"))
}

func (fixture *cliFixture) writeFile(name, text string) {
	testbed.Must(fixture, os.WriteFile(filepath.Join(fixture.directory, name), []byte(text), 0o600))
}

// newCommand removes settings from the inherited environment, because they could point at a real API.
func (fixture *cliFixture) newCommand(args ...string) *exec.Cmd {
	cmd := testbed.Command(fixture, testbed.Build(fixture, "apps/agentcount"), args...)
	cmd.Dir = fixture.directory
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool {
		return slices.ContainsFunc([]string{"API", "AZUREWEBJOBS", "AGENTCOUNT_"},
			func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(variable), prefix) })
	})
	return cmd
}

// assertExactReport checks that text is a JSON report whose counts match the fake API's listings.
func (fixture *cliFixture) assertExactReport(text string) counting.Report {
	fixture.Helper()
	var report counting.Report
	testbed.Must(fixture, json.Unmarshal([]byte(text), &report))
	actual := map[string][2]int{}
	expected := map[string][2]int{}
	for _, agent := range report.Agents {
		actual[agent.ID] = [2]int{agent.NormalCount, agent.GardenCount}
	}
	for n := range fixture.api.Listings {
		agent, garden, _ := fixture.api.GetListing(n)
		counts := expected[strconv.Itoa(agent)]
		if counts[0]++; garden {
			counts[1]++
		}
		expected[strconv.Itoa(agent)] = counts
	}
	if p := report.Progress; !maps.Equal(actual, expected) || p.Status != counting.Done || p.InErrorState ||
		p.NormalProgress != fixture.api.Listings {
		fixture.Errorf("got %+v with %.300s\nexpected %.300s", p, fmt.Sprint(actual), fmt.Sprint(expected))
	}
	return report
}
