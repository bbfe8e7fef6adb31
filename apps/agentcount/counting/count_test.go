package counting_test

import (
	"encoding/json"

	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

func TestCountRequestsEachPageOnce(t *testing.T) {
	newFakeFeed(260).runTest(t, func(s countFixture) {
		s.assertExactReport(s.runCount())
		if s.getRequestCount() != 11+6 || s.maxInFlight != 2*s.plan.Parallel {
			s.Errorf("got %d requests, at most %d concurrent", s.getRequestCount(), s.maxInFlight)
		}
	})
}

func TestCountCompletesEmptySearch(t *testing.T) {
	newFakeFeed(0).runTest(t, func(s countFixture) { s.assertExactReport(s.runCount()) })
}

func TestSkipSoldExcludesListingsWithoutWarning(t *testing.T) {
	source := newFakeFeed(60)
	source.plan.SkipSold = true
	source.runTest(t, func(s countFixture) {
		report := s.runCount()
		s.assertAgentCounts(report, feed.Normal,
			slices.DeleteFunc(s.listings[feed.Normal], func(n int) bool { return n%5 == 0 }))
		if p := report.Progress; p.InErrorState || p.NormalProgress != 60 {
			s.Errorf("got %+v", p)
		}
	})
}

func TestBeginProcessIsIdempotent(t *testing.T) {
	newFakeFeed(60).runTest(t, func(s countFixture) {
		s.sendMessage("p", counting.BeginProcess, 1)
		s.runCount()
		s.assertExactReport(s.runCount())
		testbed.AssertEqual(s, s.getRequestCount(), 3+2)
	})
}

func TestSaveDetailsIsIdempotentDuringAndAfterCount(t *testing.T) {
	newFakeFeed(260).runTest(t, func(s countFixture) {
		s.sendMessage("p", counting.BeginProcess, 1)
		s.sendMessage("p", counting.SaveDetails, 1)
		s.sendMessage("p", counting.SaveDetails, 9)
		s.assertExactReport(s.waitForReport("p"))
		s.sendMessage("p", counting.SaveDetails, 2)
		s.sendMessage("p", counting.SaveDetails, 500)
		s.assertExactReport(s.waitForReport("p"))
	})
}

func TestSaveDetailsRejectsUnknownProcess(t *testing.T) {
	newFakeFeed(10).runTest(t, func(s countFixture) {
		err := s.service.SendMessage(s.Context(),
			counting.Message{ProcessID: "p", MessageType: counting.SaveDetails, ObjectNumber: 1})
		testbed.AssertErrorIs(s, err, perdure.ErrInvalid)
		_, err = s.service.GetProgress(s.Context(), "p")
		testbed.AssertErrorIs(s, err, counting.ErrNoProcess)
	})
}

func TestSaveDetailsClearsSkippedPagesWarning(t *testing.T) {
	newFakeFeed(90).runTest(t, func(s countFixture) {
		s.sendMessage("p", counting.BeginProcess, 3)
		report := s.waitForReport("p")
		s.assertWarning(report, counting.Done, "began at page 3")
		s.assertAgentCounts(report, feed.Normal, s.listings[feed.Normal][50:])
		s.assertAgentCounts(report, feed.Garden, nil)

		s.sendMessage("p", counting.SaveDetails, 2)
		report = s.waitForReport("p")
		s.assertWarning(report, counting.Done, "began at page 3")
		s.assertAgentCounts(report, feed.Normal, s.listings[feed.Normal][25:])

		s.sendMessage("p", counting.SaveDetails, 1)
		s.assertExactReport(s.waitForReport("p"))
	})
}

func TestProcessesShareRateLimitButNotState(t *testing.T) {
	source := newFakeFeed(260)
	source.rate = perdure.NewRateLimit("fake", 10, time.Minute)
	source.runTest(t, func(s countFixture) {
		ids := []string{"p", "p/1", strings.Repeat("é", 256)}
		for _, id := range ids {
			s.sendMessage(id, counting.BeginProcess, 1)
		}
		for _, id := range ids {
			s.assertExactReport(s.waitForReport(id))
		}
		for i := 10; i < len(s.requestTimes); i++ {
			if span := s.requestTimes[i].Sub(s.requestTimes[i-10]); span < time.Minute {
				s.Fatalf("11 requests came within %v", span)
			}
		}
	}, perduretest.WithoutReplayCheck())
}

func TestProgressIsSavedWhileRateLimited(t *testing.T) {
	source := newFakeFeed(260)
	source.rate = perdure.NewRateLimit("fake", 4, time.Minute)
	source.runTest(t, func(s countFixture) {
		s.sendMessage("p", counting.BeginProcess, 1)
		testbed.AdvanceTime(5 * time.Second)
		p, err := s.service.GetProgress(s.Context(), "p")
		if err != nil || p.Status != counting.Running || p.NormalProgress+p.GardenProgress != 4*pageSize ||
			p.NumberOfNormalObjects != 260 {
			s.Errorf("got %+v, %v", p, err)
		}
		s.waitForReport("p")
	})
}

func TestLongCountBoundsHistorySize(t *testing.T) {
	source := newFakeFeed(1500 * pageSize)
	source.agentCount, source.plan.Parallel, source.listings[feed.Garden] = 5000, 64, nil
	source.runTest(t, func(s countFixture) {
		s.assertExactReport(s.runCount())
		for _, id := range s.listCrawlIDs() {
			history, err := s.service.Client.History(s.Context(), id)
			testbed.Must(s, err)
			if len(history) > 3000 { // without continue-as-new, each page adds two events
				s.Errorf("%s has %d events", id, len(history))
			}
		}
	}, perduretest.WithoutReplayCheck())
}

func TestMessageUnmarshalCoercesTypesAndValidates(t *testing.T) {
	for text, expected := range map[string]any{
		`{"ProcessId":"a","MessageType":"BeginProcess","ObjectNumber":"2"}`:  counting.Message{ProcessID: "a", MessageType: "BeginProcess", ObjectNumber: 2},
		`{"processId":17,"messageType":"savedetails","objectNumber":3}`:      counting.Message{ProcessID: "17", MessageType: "SaveDetails", ObjectNumber: 3},
		`{"ProcessId":"a","MessageType":"BeginProcess"}`:                     counting.Message{ProcessID: "a", MessageType: "BeginProcess", ObjectNumber: 1},
		`{"ProcessId":"a","MessageType":"SaveDetails"}`:                      "ObjectNumber",
		`{"ProcessId":"a","MessageType":"BeginProcess","ObjectNumber":0}`:    "ObjectNumber",
		`{"ProcessId":"a","MessageType":"BeginProcess","ObjectNumber":1.5}`:  "ObjectNumber",
		`{"ProcessId":"a","MessageType":"BeginProcess","ObjectNumber":[1]}`:  "ObjectNumber",
		`{"ProcessId":"a","MessageType":"BeginProcess","ObjectNumber":"x"}`:  "ObjectNumber",
		`{"ProcessId":"a","MessageType":"Stop","ObjectNumber":1}`:            `MessageType must be BeginProcess or SaveDetails, got "Stop"`,
		`{"ProcessId":"a\nb","MessageType":"BeginProcess","ObjectNumber":1}`: "printable",
		`{"MessageType":"BeginProcess","ObjectNumber":1}`:                    "ProcessId is missing",
		`[]`: "must be an object",
	} {
		var actual counting.Message
		err := json.Unmarshal([]byte(text), &actual)
		if part, expectsError := expected.(string); expectsError &&
			(err == nil || !strings.Contains(err.Error(), part)) ||
			!expectsError && (err != nil || actual != expected) {
			t.Errorf("%s returned %+v, %v; expected %v", text, actual, err, expected)
		}
	}
}
