package counting_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

const pageSize = 25

// fakeFeed is an in-memory API. Listing n belongs to agent n%agentCount, has a garden if n is even, and is sold if n is
// a multiple of 5.
type fakeFeed struct {
	agentCount int
	plan       counting.Plan
	rate       perdure.RateLimit
	// beforeFetch runs with mu held before each response. Its error fails the request.
	beforeFetch func(feed.Request) error
	// modifyPage can modify each response.
	modifyPage func(feed.Request, *feed.Page)

	mu                    sync.Mutex
	listings              [2][]int
	requestTimes          []time.Time
	inFlight, maxInFlight int
}

func newFakeFeed(listings int) *fakeFeed {
	f := &fakeFeed{
		agentCount:  7,
		plan:        counting.Plan{Source: "fake", HasGarden: true, Parallel: 4},
		rate:        perdure.NewRateLimit("fake", 1_000_000, time.Second),
		beforeFetch: func(feed.Request) error { return nil },
		modifyPage:  func(feed.Request, *feed.Page) {},
	}
	for n := range listings {
		f.listings[feed.Normal] = append(f.listings[feed.Normal], n)
		if n%2 == 0 {
			f.listings[feed.Garden] = append(f.listings[feed.Garden], n)
		}
	}
	return f
}

func (f *fakeFeed) fetchPage(ctx context.Context, r feed.Request) (feed.Page, error) {
	f.mu.Lock()
	f.requestTimes, f.inFlight, f.maxInFlight = append(f.requestTimes, time.Now()), f.inFlight+1, max(
		f.maxInFlight,
		f.inFlight+1,
	)
	f.mu.Unlock()
	time.Sleep(100 * time.Millisecond) // simulated
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight--
	if ctx.Err() != nil {
		return feed.Page{}, ctx.Err()
	}
	if err := f.beforeFetch(r); err != nil {
		return feed.Page{}, err
	}
	page := f.buildPage(f.listings[r.Search], r.Number)
	f.modifyPage(r, &page)
	return page, nil
}

func (f *fakeFeed) buildPage(all []int, number int) feed.Page {
	page := feed.Page{Total: len(all), Last: (len(all) + pageSize - 1) / pageSize}
	for _, n := range all[min((number-1)*pageSize, len(all)):min(number*pageSize, len(all))] {
		agent := strconv.Itoa(n % f.agentCount)
		page.Listings = append(
			page.Listings,
			feed.Listing{
				Fingerprint: feed.ComputeFingerprint(strconv.Itoa(n)),
				AgentID:     agent,
				AgentName:   "Same name",
				Sold:        n%5 == 0,
			},
		)
	}
	return page
}

func (f *fakeFeed) newApp() *perdure.App {
	return counting.NewApp(
		counting.Config{Plan: f.plan, Fetch: f.fetchPage, Rate: f.rate, Log: slog.New(slog.DiscardHandler)},
	)
}

func (f *fakeFeed) getRequestCount() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.requestTimes)
}

// countFixture combines a fakeFeed and a Service, under simulated time.
type countFixture struct {
	*testing.T
	*fakeFeed
	service counting.Service
}

func (f *fakeFeed) runTest(t *testing.T, test func(countFixture), options ...perduretest.Option) {
	perduretest.Run(t, f.newApp(), func(env *perduretest.Env) {
		test(countFixture{T: env.T, fakeFeed: f, service: counting.Service{Client: env.Client, Plan: f.plan}})
	}, options...)
}

func (s countFixture) sendMessage(id, messageType string, page int) {
	s.Helper()
	testbed.Must(
		s,
		s.service.SendMessage(s.Context(),
			counting.Message{ProcessID: id, MessageType: messageType, ObjectNumber: page}),
	)
}

// waitForReport waits until all crawls have ended, and returns the report of the process id.
func (s countFixture) waitForReport(id string) counting.Report {
	s.Helper()
	for _, run := range s.listCrawlIDs() {
		_, err := s.service.Client.WaitEnded(s.Context(), run)
		testbed.Must(s, err)
	}
	report, err := s.service.GetReport(s.Context(), id)
	testbed.Must(s, err)
	return report
}

func (s countFixture) listCrawlIDs() (ids []string) {
	for run, err := range s.service.Client.Instances(s.Context(), perdure.InstanceFilter{}) {
		testbed.Must(s, err)
		ids = append(ids, run.ID)
	}
	return ids
}

func (s countFixture) runCount() counting.Report {
	s.Helper()
	s.sendMessage("p", counting.BeginProcess, 1)
	return s.waitForReport("p")
}

// assertAgentCounts checks that exactly listings were counted in search.
func (s countFixture) assertAgentCounts(report counting.Report, search feed.Search, listings []int) {
	s.Helper()
	actual := map[string]int{}
	expected := map[string]int{}
	for _, n := range listings {
		expected[strconv.Itoa(n%s.agentCount)]++
	}
	for _, agent := range report.GetTopAgents(search, len(report.Agents)) {
		actual[agent.ID] = agent.GetCount(search)
	}
	if !maps.Equal(actual, expected) {
		s.Errorf("the %s search counted %.300s, expected %.300s", search, formatCounts(actual), formatCounts(expected))
	}
}

func formatCounts(counts map[string]int) string {
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, id+":"+strconv.Itoa(counts[id]))
	}
	return strings.Join(parts, " ")
}

// assertExactReport checks that the process is done without a warning, and that its counts match the fakeFeed.
func (s countFixture) assertExactReport(report counting.Report) {
	s.Helper()
	p := report.Progress
	normal := len(s.listings[feed.Normal])
	garden := len(s.listings[feed.Garden])
	if p.Status != counting.Done || p.InErrorState || p.ErrorReason != "" || !p.IsNormalSearchDone || !p.IsGardenSearchDone ||
		p.NormalProgress != normal || p.NumberOfNormalObjects != normal ||
		p.GardenProgress != garden ||
		p.NumberOfGardenObjects != garden {
		s.Errorf("expected %d and %d listings and no warning, got %+v", normal, garden, p)
	}
	s.assertAgentCounts(report, feed.Normal, s.listings[feed.Normal])
	s.assertAgentCounts(report, feed.Garden, s.listings[feed.Garden])
}

func (s countFixture) assertWarning(report counting.Report, status counting.Status, reason string) {
	s.Helper()
	if p := report.Progress; p.Status != status || !p.InErrorState || !strings.Contains(p.ErrorReason, reason) ||
		!strings.Contains(p.ErrorReason, "may be off") {
		s.Errorf("expected %s with the warning %q, got %+v", status, reason, p)
	}
}
