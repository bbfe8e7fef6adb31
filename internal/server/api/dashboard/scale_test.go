package dashboard_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// storeCompletedRuns stores completed runs, by acting as both client and worker.
func (f *fixture) storeCompletedRuns(count int) {
	const inFlight = 500
	session := f.node.Open(protocol.DefaultHub)
	defer session.Close()
	filters := &protocol.WorkItemFilters{Orchestrations: []*protocol.OrchestrationFilter{{Name: "filler"}}}
	requests := []*protocol.Request{
		{Id: 1, Call: &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{WorkItemFilters: filters}}},
	}
	for started, dispatchedCount, ended := 0, 0, 0; ended < count; {
		for ; started < min(dispatchedCount+inFlight, count); started++ {
			requests = append(
				requests,
				&protocol.Request{
					Call: &protocol.Request_Start{
						Start: &protocol.CreateInstanceRequest{
							InstanceId: fmt.Sprintf("run-%07d", started),
							Name:       "filler",
						},
					},
				},
			)
		}
		testbed.Must(f, session.Send(requests))
		replies, err := session.Recv()
		testbed.Must(f, err)
		requests = nil
		for _, reply := range replies {
			testbed.Must(f, reply.Err())
			if reply.GetWork() == nil {
				ended++
				continue
			}
			dispatchedCount++
			end := &protocol.OrchestratorAction{Action: &protocol.OrchestratorAction_CompleteOrchestration{
				CompleteOrchestration: &protocol.CompleteOrchestrationAction{
					OrchestrationStatus: protocol.OrchestrationStatus_COMPLETED,
				},
			}}
			result := &protocol.OrchestratorResponse{
				CompletionToken: reply.GetWork().CompletionToken,
				Actions:         []*protocol.OrchestratorAction{end},
			}
			requests = append(
				requests,
				&protocol.Request{
					Id:   uint64(1 + dispatchedCount),
					Call: &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: result},
				},
			)
		}
	}
}

// populateStore stores data for each page, followed by runCount completed runs.
func (f *fixture) populateStore(runCount int) {
	worker := f.startWorker()
	executeRun(f, renewal, "renewal-1", "no funds")
	_, err := perdure.Call(f.Context(), f.client, add, accounts.Key("ada"), 1)
	testbed.Must(f, err)
	worker.Stop()
	f.storeCompletedRuns(runCount)
}

var pageURLsByName = map[string]string{
	"overview": "/",
	"runs":     "/runs",
	"failed":   "/runs?status=failed",
	"by-id":    "/runs?q=run-00005",
	"by-name":  "/runs?name=nothing",
	"run": buildRunURL(
		"renewal-1",
	),
	"entities": "/entities",
	"entity":   buildEntityURL("@account@ada"),
	"parked":   "/parked",
}

// countingStore counts the rows that are read.
type countingStore struct {
	storage.Store
	rowCount atomic.Int64
}

func (s *countingStore) Get(key string) ([]byte, bool, error) {
	s.rowCount.Add(1)
	return s.Store.Get(key)
}

func (s *countingStore) Scan(keyRange storage.Range, visit func(key, value []byte) bool) error {
	return s.Store.Scan(keyRange, func(key, value []byte) bool {
		s.rowCount.Add(1)
		return visit(key, value)
	})
}

func TestPageReadsAreIndependentOfRunCount(t *testing.T) {
	countRowsRead := func(runs int) map[string]int64 {
		data := memory.New()
		filler := newFixtureOnStore(t, data.Reopen())
		filler.populateStore(runs)
		testbed.Must(t, filler.node.Close())
		counted := &countingStore{Store: data.Reopen()}
		f := newFixtureOnStore(t, counted)
		f.get("/")
		rows := map[string]int64{}
		for _, name := range slices.Sorted(maps.Keys(pageURLsByName)) {
			counted.rowCount.Store(0)
			f.get(pageURLsByName[name]).assertStatus(http.StatusOK)
			rows[name] = counted.rowCount.Load()
		}
		return rows
	}
	if few, many := countRowsRead(2500), countRowsRead(7500); !maps.Equal(few, many) || few["runs"] == 0 {
		t.Fatalf("rows read with 2,500 runs: %v; with 7,500: %v", few, many)
	}
}

func newDiskFixture(b *testing.B) *fixture {
	s, err := pebble.Open(b.TempDir(), testbed.NewLogger(b))
	testbed.Must(b, err)
	return newFixtureOnStore(b, s)
}

func benchmarkPages(b *testing.B, f *fixture, pages map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		b.Run(name, func(b *testing.B) {
			var page response
			for b.Loop() {
				if page = f.get(pages[name]); page.Code != http.StatusOK {
					b.Fatal(page.getText())
				}
			}
			b.ReportMetric(float64(page.Body.Len()), "B/page")
		})
	}
}

func BenchmarkPages(b *testing.B) {
	for _, runs := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("runs=", runs), func(b *testing.B) {
			f := newDiskFixture(b)
			f.populateStore(runs)
			benchmarkPages(b, f, pageURLsByName)
		})
	}
}

// BenchmarkLongHistory shows a run with just over 10,000 events.
func BenchmarkLongHistory(b *testing.B) {
	f := newDiskFixture(b)
	f.startWorker()
	executeRun(f, bulkImport, "import", 5000)
	page := buildRunURL("import")
	benchmarkPages(
		b,
		f,
		map[string]string{"first": page, "middle": page + "&from=2501", "events": page + "&view=events&from=5001"},
	)
}
