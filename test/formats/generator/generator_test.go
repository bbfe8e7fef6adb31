package generator

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

var (
	outputDirectory = flag.String("output-directory", "", "keep the samples in this directory, which must not exist")
	commit          = flag.String("commit", "", "the commit to record in the manifest")
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Without -output-directory the samples are discarded, and the test verifies
// that the generator works on this build, which will generate the next format's samples.
func TestGenerateSamples(t *testing.T) {
	directory := *outputDirectory
	if directory == "" {
		directory = filepath.Join(t.TempDir(), "samples")
	}
	testbed.Must(t, os.Mkdir(directory, 0o755))
	// Each subtest stops its worker and its servers when it ends.
	succeeded := t.Run("directory", func(t *testing.T) { generateDirectory(t, directory) }) &&
		t.Run("postgres", func(t *testing.T) { generateDumpAndBackup(t, directory) })
	if succeeded {
		writeManifest(t, directory)
	}
}

// generateDirectory copies the store of a killed server, which has tables, a write-ahead log and journal records.
func generateDirectory(t *testing.T, directory string) {
	flags := []string{"--dedup-window", workload.DeduplicationWindow}
	server := testbed.StartServer(t, flags...)
	g := newGenerator(t, server)
	g.enqueueScenarios()
	server.Stop() // flushes the log into tables
	server.Restart(flags...)
	g.prepareScenarios()
	g.sendRemoteMessages()
	g.waitForStoredState(true)
	server.Kill()
	testbed.Must(t, os.CopyFS(filepath.Join(directory, workload.StoreDirectory), os.DirFS(server.Store)))
}

func writeManifest(t *testing.T, directory string) {
	manifest := workload.Manifest{
		Commit:    *commit,
		CreatedAt: time.Now().UTC().Truncate(time.Second).Add(time.Second),
		Scenarios: map[string]map[string]string{},
	}
	for _, scenario := range workload.ListScenarios() {
		descriptions := map[string]string{}
		for _, expectation := range scenario.Expectations {
			descriptions[expectation.ID] = expectation.Stored
		}
		manifest.Scenarios[scenario.Name] = descriptions
	}
	data, err := json.MarshalIndent(manifest, "", "\t")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(filepath.Join(directory, workload.ManifestFile), append(data, '\n'), 0o644))
}

// generator brings the scenarios into their stored state on one server.
type generator struct {
	t         *testing.T
	client    *workload.Client
	worker    *workload.Worker
	scenarios []workload.Scenario
}

func newGenerator(t *testing.T, server *testbed.Server) *generator {
	scenarios := workload.ListScenarios()
	return &generator{
		t:         t,
		client:    workload.NewClient(t, func() *perdure.Client { return testbed.Dial(t, server.GRPC) }),
		worker:    workload.NewWorker(workload.Generating, scenarios),
		scenarios: scenarios,
	}
}

func (g *generator) enqueueScenarios() {
	for _, scenario := range g.scenarios {
		g.client.Enqueue(scenario)
	}
}

func (g *generator) prepareScenarios() {
	g.client.StartWorker(g.worker)
	g.waitForScripts()
	for _, scenario := range g.scenarios {
		if scenario.Prepare != nil {
			scenario.Prepare(g.client)
		}
	}
	g.waitForStoredState(false)
}

func (g *generator) sendRemoteMessages() {
	for _, scenario := range g.scenarios {
		if scenario.SendRemote != nil {
			scenario.SendRemote(g.client)
		}
	}
}

func (g *generator) waitForScripts() {
	defer func() {
		for _, mismatch := range g.worker.ListScriptMismatches() {
			g.t.Error(mismatch)
		}
	}()
	testbed.WaitUntil(g.t, "every script has run", func() bool { return len(g.worker.ListScriptMismatches()) == 0 })
}

// waitForStoredState skips the scenarios that have a SendRemote step, unless includeRemote is true.
func (g *generator) waitForStoredState(includeRemote bool) {
	for _, scenario := range g.scenarios {
		if scenario.SendRemote != nil && !includeRemote {
			continue
		}
		for _, expectation := range scenario.Expectations {
			g.client.WaitForDescription(expectation.ID, expectation.Stored)
		}
	}
	g.waitForScripts()
}
