package formats

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestBasicDirectoryFinishes(t *testing.T) {
	finishBasicSamples(t, func(t *testing.T, sample, dir string) {
		testbed.Must(t, os.CopyFS(dir, os.DirFS(sample+"/store")))
	})
}

func TestBasicBackupFinishes(t *testing.T) {
	finishBasicSamples(t, func(t *testing.T, sample, dir string) {
		testbed.Output(
			t,
			testbed.Command(t, testbed.Build(t, "cmd/perdure"), "restore", sample+"/backup", "--store", dir),
		)
	})
}

func finishBasicSamples(t *testing.T, unpack func(t *testing.T, sample, dir string)) {
	for version := 1; version <= latestReleasedFormat; version++ {
		sample := getBasicDirectory(version)
		t.Run(filepath.Base(sample), func(t *testing.T) { finishSample(t, sample, unpack) })
	}
}

// finishSample sets the simulated clock from the sample's creation time, so the current date is irrelevant. After a
// minute, its timers, rate limit permits and deduplication records are live. After ten years, all have expired.
func finishSample(t *testing.T, sample string, unpack func(t *testing.T, sample, dir string)) {
	text, err := os.ReadFile(sample + "/made-at")
	testbed.Must(t, err)
	made, err := time.Parse(time.RFC3339, string(text))
	testbed.Must(t, err)
	for name, age := range map[string]time.Duration{"a minute later": time.Minute, "ten years later": 10 * 365 * 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "store")
			unpack(t, sample, dir)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(made.Add(age)))
				eng, err := engine.Open(dir, engine.Logger(testbed.NewLogger(t)))
				testbed.Must(t, err)
				t.Cleanup(func() { testbed.Must(t, eng.Close()) })
				finishHubs(t, eng, age < time.Hour)
			})
		})
	}
}

func finishHubs(t *testing.T, eng *engine.Engine, fresh bool) {
	ctx, cancel := context.WithTimeout(t.Context(), 12*time.Hour)
	defer cancel()
	var checks []func()
	for _, hub := range hubs {
		client, err := perdure.Embed(eng, perdure.Hub(hub), perdure.Logger(testbed.NewLogger(t)))
		testbed.Must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		c := &hubClient{t: t, ctx: ctx, client: client}
		s := &sampleApp{fixed: true}
		assertStoredState(c, hub)
		testbed.StartWorker(t, client, s.newApp())
		unblockRuns(c, fresh)
		checks = append(checks, func() { assertFinalState(c, s, hub) })
	}
	time.Sleep(2 * time.Hour)
	for _, check := range checks {
		check()
	}
}

func assertValue[T any](c *hubClient, description string, actual, expected T) {
	c.t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		c.t.Errorf("%s:\n got %v\nexpected %v", description, actual, expected)
	}
}

// assertStoredState checks the state before a worker connects.
func assertStoredState(c *hubClient, hub string) {
	expected := map[string]perdure.Status{
		"done":      perdure.Completed,
		"failed":    perdure.Failed,
		"suspended": perdure.Suspended,
		"scheduled": perdure.Pending,
	}
	for _, id := range []string{"busy", "limited", "sleeping", "waiting", "parent", "child", "holder", "waiter", "mover", "parked"} {
		expected[id] = perdure.Running
	}
	assertValue(c, "the runs", c.listStatuses(), expected)
	assertValue(c, "the tags", c.waitForEnd("done").Tags, map[string]string{"hub": hub})
	assertValue(c, "the parked work", c.listParked(), []string{"parked"})
	assertValue(c, "the lock's holder", c.listWaits("waiter")[0].LockedBy, "holder")
	assertValue(
		c,
		"the balances outside the transaction",
		c.readBalances("from", "to", "told", "vault"),
		[]int{100, 0, 0, 0},
	)
}

func unblockRuns(c *hubClient, fresh bool) {
	synctest.Wait()
	assertValue(c, "the locked account", c.readBalances("vault"), []int{0})
	if fresh {
		assertValue(c, "the result of a repeated call", c.sendWithKeys(), 11)
		assertValue(
			c,
			"the balances after repeats and before a scheduled signal",
			[]int{c.callAdd("keyed", 0), c.callAdd("later", 0)},
			[]int{11, 0},
		)
	} else {
		assertValue(c, "the result of a call whose key has expired", c.sendWithKeys(), 22)
	}
	for _, id := range []string{"waiting", "child", "holder", "mover"} {
		c.raiseEvent(id, "go")
	}
	testbed.Must(c.t, c.client.Resume(c.ctx, "suspended", ""))
	testbed.Must(c.t, c.client.Rewind(c.ctx, "failed", ""))
	testbed.Must(c.t, c.client.RetryParked(c.ctx, "parked"))
}

func assertFinalState(c *hubClient, s *sampleApp, hub string) {
	inHub := strings.NewReplacer("hub", hub, "HUB", strings.ToUpper(hub)).Replace
	for id, expected := range map[string]string{
		"done": "HUB", "scheduled": "HUB", "busy": "HUB slow", "failed": "HUB fragile", "parked": "hub poison",
		"limited": "hub hourly hourly", "sleeping": "HUB woke", "waiting": "HUB go", "suspended": "HUB early",
		"child": "HUB JR go", "parent": "child said HUB JR go", "holder": "1", "waiter": "11", "mover": "70 and 30",
	} {
		assertValue(c, "the output of "+id, string(c.waitForEnd(id).Output), strconv.Quote(inHub(expected)))
	}
	for _, id := range []string{"sleeping", "limited"} {
		run := c.waitForEnd(id)
		assertValue(c, id+" took its hour", run.Ended.Sub(run.Created) >= time.Hour, true)
	}
	scheduled := c.waitForEnd("scheduled")
	assertValue(
		c,
		"the scheduled start waited",
		scheduled.Ended.After(c.waitForEnd("done").Ended.Add(55*time.Minute)),
		true,
	)
	assertValue(c, "the balances", c.readBalances("from", "to", "told", "vault", "later"), []int{70, 30, 1, 111, 7})
	for _, account := range []string{"from", "to", "vault"} {
		c.callAdd(account, 0) // no lock is left
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	assertValue(c, "the activities that ran", strings.Join(slices.Sorted(slices.Values(s.invocations)), " "),
		inHub("fragile(HUB) hourly(hub hourly) poison(hub) shout(hub) slow(HUB)"))
}
