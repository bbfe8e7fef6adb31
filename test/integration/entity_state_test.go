package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type (
	oldAddress struct{ City string }
	oldProfile struct {
		Visits  int
		Address oldAddress
		Offices map[string]*oldAddress
	}
)

const storedProfile = `{"Visits":1,"Address":{"City":"Oslo","Fax":"1"},"Offices":{"hq":{"City":"Rome","Fax":"2"}},"ID":9007199254740993}`

var rawProfile = perdure.NewEntity[json.RawMessage]("profile").Key("a")

// deployOldProfile stores storedProfile, and deploys a worker whose type lacks ID and Fax.
func deployOldProfile(
	h *testbed.Harness, options ...perdure.EntityOption,
) (key perdure.Key[oldProfile], visit, read perdure.Op[oldProfile, perdure.None, int]) {
	profiles := perdure.NewEntity[oldProfile]("profile", options...)
	visit = perdure.NewOp[perdure.None, int](profiles, "visit")
	read = perdure.NewOp[perdure.None, int](profiles, "read")
	h.Must(putState(h, rawProfile.ID(), storedProfile))
	perdure.HandleOp(h.App, read, func(profile *oldProfile) int { return profile.Visits })
	perdure.HandleOp(h.App, visit, func(profile *oldProfile) int {
		profile.Visits++
		profile.Address.City, profile.Offices["hq"].City = "Bern", "Linz"
		return profile.Visits
	})
	h.Deploy()
	return profiles.Key("a"), visit, read
}

func TestOlderWorkerKeepsUnknownFieldsAndWritesNoUnchangedState(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		key, visit, read := deployOldProfile(h)
		before := h.Inspect(rawProfile)
		h.Call(read, key, perdure.None{}).AssertValue(h, 1)
		testbed.AssertEqual(h, h.Inspect(rawProfile).Modified, before.Modified)
		testbed.AssertEqual(h, string(h.Inspect(rawProfile).State), storedProfile)

		h.Call(visit, key, perdure.None{}).AssertValue(h, 2)
		testbed.AssertEqual(h, string(h.Inspect(rawProfile).State),
			`{"Visits":2,"Address":{"City":"Bern","Fax":"1"},"Offices":{"hq":{"City":"Linz","Fax":"2"}},"ID":9007199254740993}`)
	})
}

func TestUnknownFieldsSurviveATransaction(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		key, visit, _ := deployOldProfile(h)
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, ctx.Atomically(func() error {
				return ignoreValue(perdure.All(visit.Start(ctx, key, perdure.None{}),
					visit.Start(ctx, key, perdure.None{})))
			}, key)
		}).Must(h)
		testbed.AssertEqual(h, string(h.Inspect(rawProfile).State),
			`{"Visits":3,"Address":{"City":"Bern","Fax":"1"},"Offices":{"hq":{"City":"Linz","Fax":"2"}},"ID":9007199254740993}`)
	})
}

func TestDropFieldsRemovesOnlyTheDeclaredPaths(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		key, _, read := deployOldProfile(h, perdure.DropFields("ID", "Offices.Fax"))
		h.Call(read, key, perdure.None{}).AssertValue(h, 1)
		testbed.AssertEqual(h, string(h.Inspect(rawProfile).State),
			`{"Visits":1,"Address":{"City":"Oslo","Fax":"1"},"Offices":{"hq":{"City":"Rome"}}}`)
	})
}

func TestBatchAndSingleOperationsGiveTheSameState(t *testing.T) {
	type clock struct {
		At       time.Time
		Value    any
		Observed []string
		hidden   int
	}
	simulateOneDay(t, func(h *testbed.Harness) {
		clocks := perdure.NewEntity[clock]("clock")
		tick := perdure.NewOp[perdure.None, perdure.None](clocks, "tick")
		perdure.HandleOp(h.App, tick, func(c *clock) {
			zone, _ := c.At.Zone()
			c.Observed = append(c.Observed, fmt.Sprintf("%s/%d/%T", zone, c.hidden, c.Value))
			c.At, c.Value, c.hidden = time.Date(2020, 1, 1, 0, 0, 0, 0, time.FixedZone("Named", 4980)), 1, c.hidden+1
		})
		batched, single := clocks.Key("batched"), clocks.Key("single")
		for range 3 {
			h.Signal(tick, batched, perdure.None{})
		}
		h.Deploy()
		for range 3 {
			h.Call(tick, single, perdure.None{}).Must(h)
		}
		testbed.AdvanceTime(time.Second)
		expected := []string{"UTC/0/<nil>", "/0/float64", "/0/float64"}
		testbed.AssertEqual(h, h.Inspect(batched).State.Observed, expected)
		testbed.AssertEqual(h, h.Inspect(single).State.Observed, expected)
	})
}

func TestStateThatCannotBeDecodedAgainIsRejectedByFieldName(t *testing.T) {
	type job struct {
		Tries     int
		LastError error
	}
	simulateOneDay(t, func(h *testbed.Harness) {
		jobs := perdure.NewEntity[job]("job")
		fail := perdure.NewOp[perdure.None, perdure.None](jobs, "fail")
		perdure.HandleOp(h.App, fail, func(j *job) { j.LastError = ErrInjected })
		count := perdure.NewOp[perdure.None, int](jobs, "count")
		perdure.HandleOp(h.App, count, func(j *job) int {
			j.Tries++
			return j.Tries
		})
		h.Deploy()
		h.Call(count, jobs.Key("a"), perdure.None{}).AssertValue(h, 1)
		h.Call(fail, jobs.Key("a"), perdure.None{}).AssertErrorIs(h, perdure.ErrInvalid, "LastError")
		h.Call(count, jobs.Key("a"), perdure.None{}).AssertValue(h, 2)
	})
}

type retriedJob struct{ Tries int }

var (
	retriedJobs = perdure.NewEntity[retriedJob]("job")
	countTry    = perdure.NewOp[perdure.None, int](retriedJobs, "try")
)

func registerCountTry(h *testbed.Harness) {
	perdure.HandleOp(h.App, countTry, func(job *retriedJob) int {
		job.Tries++
		return job.Tries
	})
}

func TestPutRejectsStateThatNoWorkerDecodes(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		key := retriedJobs.Key("a")
		replaceApp(h, registerCountTry)
		for _, name := range generateNames("key", 6) { // on a cluster, the keys belong to different nodes
			h.Call(countTry, retriedJobs.Key(name), perdure.None{}).AssertValue(h, 1)
			testbed.AssertError(h, putState(h, retriedJobs.Key(name).ID(), `{"Tries":"3"}`), "Tries")
		}
		h.Must(putState(h, key.ID(), `{"Tries":3}`))
		h.Call(countTry, key, perdure.None{}).AssertValue(h, 4)
	})
}

func TestPutAndPurgeRepairAStalledEntity(t *testing.T) {
	type testCase struct {
		repair        func(h *testbed.Harness, entityID string) error
		expectedTries int
	}
	simulateCases(t, map[string]testCase{
		"put": {repair: func(h *testbed.Harness, id string) error {
			return putState(h, id, `{"Tries":10}`)
		}, expectedTries: 12},
		"purge": {repair: func(h *testbed.Harness, id string) error {
			return ignoreValue(h.Client.Purge(h.Ctx, id))
		}, expectedTries: 2},
	}, func(h *testbed.Harness, c testCase) {
		key := retriedJobs.Key("a")
		h.Must(putState(h, key.ID(), `{"Tries":"3"}`))
		h.Signal(countTry, key, perdure.None{})
		replaceApp(h, registerCountTry)
		run := h.StartMain(func(ctx *perdure.Context) (int, error) { return countTry.Call(ctx, key, perdure.None{}) })
		testbed.AdvanceTime(time.Minute)
		testbed.AssertContains(h, h.GetWaits(key.ID())[0].Stalled, "Tries")

		h.Must(c.repair(h, key.ID()))
		testbed.AdvanceTime(0)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Completed)
		h.WaitForResult(run).AssertValue(h, c.expectedTries)
	})
}
