package formats

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

// The time between the generation of a sample and its opening.
const (
	freshAge   = time.Minute               // no timer of the sample is due
	overdueAge = 10 * 365 * 24 * time.Hour // every timer is due
)

// inFlightSample is one set of in-flight samples, and the time at which a test opens it.
type inFlightSample struct {
	directory string
	manifest  workload.Manifest
	age       time.Duration
}

// forEachInFlightSample runs test for each released format, at each of the two ages.
func forEachInFlightSample(t *testing.T, test func(*testing.T, inFlightSample)) {
	for version := 1; version <= latestReleasedFormat; version++ {
		sample := inFlightSample{directory: getInFlightDirectory(version)}
		data, err := os.ReadFile(sample.getPath(workload.ManifestFile))
		testbed.Must(t, err)
		testbed.Must(t, json.Unmarshal(data, &sample.manifest))

		name := filepath.Base(sample.directory)
		sample.age = freshAge
		t.Run(name+"/fresh", func(t *testing.T) { test(t, sample) })
		sample.age = overdueAge
		t.Run(name+"/overdue", func(t *testing.T) { test(t, sample) })
	}
}

func (s inFlightSample) getPath(name string) string { return filepath.Join(s.directory, name) }

func (s inFlightSample) getOpeningTime() time.Time { return s.manifest.CreatedAt.Add(s.age) }

func (s inFlightSample) restoreBackup(t *testing.T, location string, flags ...string) {
	arguments := append([]string{"restore", s.getPath(workload.BackupFile), "--store", location}, flags...)
	testbed.Output(t, testbed.Command(t, testbed.Build(t, "cmd/perdure"), arguments...))
}

// listScenarios returns the scenarios that the sample holds, with the manifest's descriptions as their Stored values.
func (s inFlightSample) listScenarios(t *testing.T) []workload.Scenario {
	var scenarios []workload.Scenario
	for _, scenario := range workload.ListScenarios() {
		descriptions, found := s.manifest.Scenarios[scenario.Name]
		if !found {
			continue
		}
		if len(descriptions) != len(scenario.Expectations) {
			t.Fatalf(
				"scenario %s has %d expectations, and %d in the manifest",
				scenario.Name,
				len(scenario.Expectations),
				len(descriptions),
			)
		}
		for index, expectation := range scenario.Expectations {
			scenario.Expectations[index].Stored = descriptions[expectation.ID]
		}
		scenarios = append(scenarios, scenario)
	}
	if len(scenarios) != len(s.manifest.Scenarios) {
		t.Fatalf("the workload defines %d of the manifest's %d scenarios", len(scenarios), len(s.manifest.Scenarios))
	}
	return scenarios
}

func openEngine(t *testing.T, location string) *engine.Engine {
	opened, err := engine.Open(location, engine.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, opened.Close()) })
	return opened
}

// finishScenarios checks the stored state before a worker connects, finishes every run, and checks the results.
// advanceClock moves the engine's clock forward.
func (s inFlightSample) finishScenarios(t *testing.T, opened *engine.Engine, advanceClock func(time.Duration)) {
	client := workload.NewClient(t, func() *perdure.Client {
		connection, err := perdure.Embed(opened, perdure.Logger(testbed.NewLogger(t)))
		testbed.Must(t, err)
		t.Cleanup(func() { testbed.Must(t, connection.Close()) })
		return connection
	})
	scenarios := s.listScenarios(t)
	var immediate, delayed []workload.Expectation
	for _, scenario := range scenarios {
		for _, expectation := range scenario.Expectations {
			if expectation.Delayed {
				delayed = append(delayed, expectation)
			} else {
				immediate = append(immediate, expectation)
			}
		}
	}
	notDue := delayed
	if s.age > workload.Delay {
		notDue = nil
	}
	assertStored(t, client, "before a worker connects", slices.Concat(immediate, notDue))

	worker := workload.NewWorker(workload.Finishing, scenarios)
	client.StartWorker(worker)
	for _, scenario := range scenarios {
		if scenario.Release != nil {
			scenario.Release(client)
		}
	}
	waitForFinal(client, immediate)
	assertStored(t, client, "before its due time", notDue)
	advanceClock(2 * workload.Delay)
	waitForFinal(client, slices.Concat(delayed, immediate))

	if ids := client.ListLiveRuns(); len(ids) > 0 {
		t.Errorf("unfinished runs: %v", ids)
	}
	for _, mismatch := range worker.ListScriptMismatches() {
		t.Error(mismatch)
	}
	for _, scenario := range scenarios {
		if scenario.Verify != nil {
			scenario.Verify(client)
		}
	}
}

func assertStored(t *testing.T, client *workload.Client, stage string, expectations []workload.Expectation) {
	t.Helper()
	for _, expectation := range expectations {
		if actual := client.Describe(expectation.ID); actual != expectation.Stored {
			t.Errorf("%s %s:\n  actual: %s\nexpected: %s", expectation.ID, stage, actual, expectation.Stored)
		}
	}
}

func waitForFinal(client *workload.Client, expectations []workload.Expectation) {
	for _, expectation := range expectations {
		client.WaitForDescription(expectation.ID, expectation.Final)
	}
}
