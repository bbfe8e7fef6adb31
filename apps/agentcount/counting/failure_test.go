package counting_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var errUnavailable = errors.New("the API is down")

func TestSuccessfulRetryLeavesNoWarning(t *testing.T) {
	source := newFakeFeed(90)
	attempts := map[[2]int]int{}
	source.beforeFetch = func(r feed.Request) error {
		page := [2]int{int(r.Search), r.Number}
		if attempts[page]++; attempts[page] <= 2 {
			return errUnavailable
		}
		return nil
	}
	source.runTest(t, func(s countFixture) { s.assertExactReport(s.runCount()) })
}

func TestThrottlingDelaysRequestsWithoutConsumingAttempts(t *testing.T) {
	source := newFakeFeed(200)
	requestCount := 0
	source.plan.HasGarden, source.listings[feed.Garden] = false, nil
	source.beforeFetch = func(feed.Request) error {
		if requestCount++; requestCount <= 20 {
			return perdure.Throttled(time.Hour)
		}
		return nil
	}
	source.runTest(t, func(s countFixture) {
		s.assertExactReport(s.runCount())
		if waited := s.requestTimes[20].Sub(s.requestTimes[0]); waited < 20*time.Hour {
			s.Errorf("20 throttle delays of an hour took %v", waited)
		}
	})
}

func TestInvalidKeyFailsFastAndIsRetryable(t *testing.T) {
	source := newFakeFeed(90)
	keyInvalid := true
	source.beforeFetch = func(feed.Request) error {
		if keyInvalid {
			return perdure.Permanent(perdure.Mark(errors.New("check ApiKey"), feed.ErrKeyRejected))
		}
		return nil
	}
	source.runTest(t, func(s countFixture) {
		report := s.runCount()
		s.assertWarning(report, counting.Failed, "Page 1 could not be read: check ApiKey.")
		if s.getRequestCount() != 2 || report.Progress.IsNormalSearchDone {
			s.Errorf("got %d requests and %+v", s.getRequestCount(), report.Progress)
		}
		keyInvalid = false
		testbed.Must(s, s.service.RetrySearches(s.Context(), "p"))
		s.assertExactReport(s.waitForReport("p"))
	})
}

func TestFailedPageIsReportedAndOtherPagesAreCounted(t *testing.T) {
	source := newFakeFeed(90)
	broken := true
	source.beforeFetch = func(r feed.Request) error {
		if broken && r.Search == feed.Normal && r.Number == 2 {
			return errUnavailable
		}
		return nil
	}
	source.runTest(t, func(s countFixture) {
		report := s.runCount()
		s.assertWarning(report, counting.Incomplete,
			"In the overall search, page 2 could not be read: the API is down.")
		s.assertAgentCounts(report, feed.Normal, slices.Delete(slices.Clone(s.listings[feed.Normal]), 25, 50))
		broken = false
		s.sendMessage("p", counting.SaveDetails, 2)
		s.assertExactReport(s.waitForReport("p"))

		broken = true
		s.sendMessage("p", counting.SaveDetails, 2)
		s.assertExactReport(s.waitForReport("p"))
	})
}

func TestCountAbortsWhenAPIStaysUnavailable(t *testing.T) {
	source := newFakeFeed(25_000)
	source.beforeFetch = func(r feed.Request) error {
		if r.Number > 1 {
			return perdure.Permanent(errUnavailable)
		}
		return nil
	}
	source.runTest(t, func(s countFixture) {
		s.assertWarning(s.runCount(), counting.Failed, "could not be read: the API is down")
		if s.getRequestCount() > 40 {
			s.Errorf("got %d requests, expected at most 40", s.getRequestCount())
		}
	})
}

// newShiftingFeed applies change to the overall search just before its page 3 is first fetched.
func newShiftingFeed(change func([]int) []int) *fakeFeed {
	source := newFakeFeed(100)
	done := false
	source.plan.Parallel = 1
	source.beforeFetch = func(r feed.Request) error {
		if !done && r.Search == feed.Normal && r.Number == 3 {
			done, source.listings[feed.Normal] = true, change(source.listings[feed.Normal])
		}
		return nil
	}
	return source
}

func TestListingShiftedToNextPageCountsOnce(t *testing.T) {
	newShiftingFeed(
		func(all []int) []int { return slices.Insert(all, 0, 1001) },
	).runTest(t, func(s countFixture) { s.assertExactReport(s.runCount()) })
}

func TestListingShiftedToEarlierPageIsCounted(t *testing.T) {
	newShiftingFeed(func(all []int) []int { return all[1:] }).runTest(t, func(s countFixture) {
		report := s.runCount()
		s.assertAgentCounts(report, feed.Normal, newFakeFeed(100).listings[feed.Normal])
		if report.Progress.InErrorState {
			s.Error(report.Progress.ErrorReason)
		}
	})
}

func TestContinuouslyChangingListingsCauseWarning(t *testing.T) {
	source := newFakeFeed(100)
	source.beforeFetch = func(r feed.Request) error {
		source.listings[r.Search] = slices.Insert(source.listings[r.Search], 0, 1000+len(source.listings[r.Search]))
		return nil
	}
	source.runTest(t, func(s countFixture) { s.assertWarning(s.runCount(), counting.Done, "kept changing") })
}

func TestUnreachedTotalCausesWarning(t *testing.T) {
	source := newFakeFeed(60)
	source.modifyPage = func(_ feed.Request, page *feed.Page) { page.Total += 2 }
	source.runTest(t, func(s countFixture) {
		report := s.runCount()
		s.assertWarning(report, counting.Done, "reports 62 listings, but two passes found only 60")
		s.assertAgentCounts(report, feed.Normal, s.listings[feed.Normal])
	})
}

func TestRepeatedLastPageCausesNoWarning(t *testing.T) {
	source := newFakeFeed(140)
	source.modifyPage = func(r feed.Request, page *feed.Page) { // simulates a source with a total and no page count
		if all := source.listings[r.Search]; r.Number > page.Last {
			*page = source.buildPage(all, page.Last)
		}
		if r.Number > 1 {
			page.Last = r.Number + 1
		}
	}
	source.runTest(t, func(s countFixture) {
		s.assertExactReport(s.runCount())
		testbed.AssertEqual(s, s.getRequestCount(), 7+4)
	})
}

func newLinkedFeed(next func(number int) int) *fakeFeed {
	source := newFakeFeed(90)
	source.plan.Linked, source.plan.HasGarden, source.listings[feed.Garden] = true, false, nil
	source.beforeFetch = func(r feed.Request) error {
		if r.Number > 1 && r.Link != strconv.Itoa(next(r.Number-1)) {
			return perdure.Permanent(errors.New("unexpected link"))
		}
		return nil
	}
	source.modifyPage = func(r feed.Request, page *feed.Page) {
		if page.Total, page.Last = -1, 0; next(r.Number) > 0 {
			page.Last, page.Next = r.Number+1, strconv.Itoa(next(r.Number))
		}
	}
	return source
}

func TestLinkPaginationReachesRequestedPage(t *testing.T) {
	newLinkedFeed(func(number int) int { return (number + 1) % 5 }).runTest(t, func(s countFixture) {
		s.assertExactReport(s.runCount())
		s.sendMessage("late", counting.BeginProcess, 4)
		s.sendMessage("late", counting.SaveDetails, 2)
		all := s.listings[feed.Normal]
		s.assertAgentCounts(s.waitForReport("late"), feed.Normal, slices.Concat(all[25:50], all[75:]))
	})
}

func TestLinkCycleFailsCount(t *testing.T) {
	newLinkedFeed(func(number int) int { return 1 + number%3 }).runTest(t, func(s countFixture) {
		s.assertWarning(s.runCount(), counting.Failed, "repeats an earlier page")
	})
}

func TestCountIsExactAcrossEngineAndWorkerRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := newFakeFeed(1500)
		engine := testbed.New(t, testbed.Embedded, node.Config{})
		for restart := range 12 {
			client := engine.Client()
			worker := testbed.StartWorker(t, client, source.newApp())
			countFixture{
				T:        t,
				fakeFeed: source,
				service:  counting.Service{Client: client, Plan: source.plan},
			}.sendMessage("p",
				counting.BeginProcess, 1)
			time.Sleep(time.Duration(100+restart%4*50) * time.Millisecond) // simulated
			worker.Stop()
			engine.Restart()
		}
		s := countFixture{T: t, fakeFeed: source, service: counting.Service{Client: engine.Client(), Plan: source.plan}}
		testbed.StartWorker(t, s.service.Client, source.newApp())
		s.assertExactReport(s.waitForReport("p"))
		if s.getRequestCount() <= 60+30 {
			t.Error("no restart interrupted a request")
		}
	})
}
