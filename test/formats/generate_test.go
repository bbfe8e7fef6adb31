package formats

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var makeSamples = flag.Bool(
	"make-samples",
	false,
	"keep the basic samples of this build's format in testdata; generate.sh sets it",
)

// Without -make-samples the samples are discarded, and the test verifies that this build can generate them.
func TestMakeSamples(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "samples")
	if *makeSamples {
		dir = getBasicDirectory(storage.FormatVersion)
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatalf("samples are never overwritten: %v", err)
	}
	generateHistories(t, filepath.Join(dir, "histories"))

	server := testbed.StartServer(t)
	for _, hub := range hubs {
		parkPoisonTask(t, server, hub)
	}
	server.Stop() // so that the store has tables, and not only a log
	server.Restart()
	for _, hub := range hubs {
		prepareStoredState(newHubClient(t, testbed.Dial(t, server.GRPC, perdure.Hub(hub))), hub)
	}
	testbed.Output(
		t,
		testbed.Command(
			t,
			testbed.Build(t, "cmd/perdure"),
			"backup",
			filepath.Join(dir, "backup"),
			"--endpoint",
			server.GRPC,
		),
	)
	server.Kill()
	testbed.Must(t, os.CopyFS(filepath.Join(dir, "store"), os.DirFS(server.Store)))
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "made-at"), []byte(time.Now().UTC().Format(time.RFC3339)), 0o644))
}

// parkPoisonTask disconnects each worker that receives the poison activity, until the engine parks the task.
func parkPoisonTask(t *testing.T, server *testbed.Server, hub string) {
	c := newHubClient(t, testbed.Dial(t, server.GRPC, perdure.Hub(hub)))
	c.startRun("parked", "parked", hub)
	for len(c.listParked()) == 0 {
		s := &sampleApp{poisonReceived: make(chan none, 1)}
		client := testbed.Dial(t, server.GRPC, perdure.Hub(hub))
		worker := testbed.StartWorker(t, client, s.newApp())
		testbed.WaitUntil(
			t,
			"the poison task is received or parked",
			func() bool { return len(s.poisonReceived)+len(c.listParked()) > 0 },
		)
		testbed.Must(t, client.Close())
		worker.Stop()
	}
}

func prepareStoredState(c *hubClient, hub string) {
	s := new(sampleApp)
	testbed.StartWorker(c.t, c.client, s.newApp())
	c.callAdd("from", 100)
	c.sendWithKeys()
	testbed.Must(c.t, perdure.Signal(c.ctx, c.client, add, accounts.Key("later"), 7, perdure.Delay(time.Hour)))
	c.startRun("done", "scheduled", hub, perdure.Delay(time.Hour))

	for _, run := range []struct {
		name, id string
		waitsFor perdure.WaitKind
	}{
		{"busy", "busy", perdure.WaitActivity},
		{"limited", "limited", perdure.WaitActivity},
		{"sleeping", "sleeping", perdure.WaitTimer},
		{"waiting", "waiting", perdure.WaitEvent},
		{"waiting", "suspended", perdure.WaitEvent},
		{"parent", "parent", perdure.WaitChild},
		{"holder", "holder", perdure.WaitEvent},
		{"waiter", "waiter", perdure.WaitLock},
		{"mover", "mover", perdure.WaitEvent},
	} {
		c.startRun(run.name, run.id, hub)
		c.waitUntilBlocked(run.id, run.waitsFor)
	}
	c.waitUntilBlocked("child", perdure.WaitEvent)
	testbed.Must(
		c.t,
		perdure.Signal(c.ctx, c.client, add, accounts.Key("vault"), 100),
	) // queues behind the lock and its waiter
	testbed.Must(c.t, c.client.Suspend(c.ctx, "suspended", "for the sample"))
	c.raiseEvent("suspended", "early")
	c.startRun("done", "done", hub, perdure.Tags(map[string]string{"hub": hub}))
	c.startRun("failed", "failed", hub)
	c.waitForEnd("done")
	c.waitForEnd("failed")
	testbed.WaitUntil(c.t, "the activities are rate-limited and running", func() bool {
		return slices.ContainsFunc(
			c.listWaits("limited"),
			func(w perdure.Wait) bool { return w.Until.After(time.Now().Add(time.Minute)) },
		) &&
			slices.ContainsFunc(c.listWaits("busy"), func(w perdure.Wait) bool { return w.Name == "slow" })
	})
}

func generateHistories(t *testing.T, dir string) {
	c := newHubClient(t, testbed.Dial(t, testbed.StartServer(t).GRPC))
	names := slices.Sorted(maps.Keys(historyOrchestrations))
	for _, name := range names {
		if name != "terminated" {
			c.startRun(name, name, "a")
		}
	}
	c.raiseEvent("continued", "read") // both precede the first orchestration task, so one is carried over
	c.raiseEvent("continued", "carried over")
	c.raiseEvent("listener", "from outside")
	_, err := perdure.Start(c.ctx, c.client, version2, "a", perdure.ID("versioned"))
	testbed.Must(c.t, err)
	testbed.StartWorker(t, c.client, newHistoryApp(func(string) {}))

	c.waitUntilBlocked("suspended", perdure.WaitEvent)
	testbed.Must(c.t, c.client.Suspend(c.ctx, "suspended", "a pause"))
	c.raiseEvent("suspended", "meanwhile")
	testbed.Must(c.t, c.client.Resume(c.ctx, "suspended", "go on"))
	c.waitForEnd("lock")
	c.startRun("terminated", "terminated", "a")
	c.waitUntilBlocked("terminated", perdure.WaitEvent)
	testbed.Must(c.t, c.client.Terminate(c.ctx, "terminated", "enough"))
	c.waitForEnd("rewound")
	testbed.Must(c.t, c.client.Rewind(c.ctx, "rewound", "fixed"))
	c.waitUntilBlocked("unfinished", perdure.WaitEvent)

	testbed.Must(c.t, os.Mkdir(dir, 0o755))
	for _, id := range append(names, "versioned") {
		if id != "unfinished" {
			c.waitForEnd(id)
		}
		history, err := c.client.History(c.ctx, id)
		testbed.Must(c.t, err)
		data, err := json.Marshal(history)
		testbed.Must(c.t, err)
		testbed.Must(c.t, os.WriteFile(filepath.Join(dir, id+".json"), append(data, '\n'), 0o644))
	}
}
