package main

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// BenchmarkCount times the whole program on a new store, and checks its result. As a baseline, it reports the rate at
// which the same pages can be downloaded and discarded with the same concurrency.
func BenchmarkCount(b *testing.B) {
	for _, size := range []struct {
		name             string
		listings, agents int
		latency          time.Duration
	}{
		{"small", 3100, 180, 0},
		{"large", 250_000, 50_000, 0},
		{"small-50ms", 3100, 180, 50 * time.Millisecond},
		{"large-50ms", 250_000, 50_000, 50 * time.Millisecond},
	} {
		b.Run(size.name, func(b *testing.B) {
			api := &fakeapi.API{Listings: size.listings, Agents: size.agents}
			fixture := newCLIFixture(b, api, func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(size.latency)
				api.ServeHTTP(w, r)
			})
			testbed.Build(b, "apps/agentcount")
			startTime := time.Now()
			fixture.downloadAllPages()
			downloadDuration := time.Since(startTime)
			pages := float64(api.GetRequestCount())

			var output string
			for b.Loop() {
				output = testbed.Output(b,
					fixture.newCommand("count", unlimitedRateFlag, "--json", "--store", b.TempDir()))
			}
			b.ReportMetric(pages*float64(b.N)/b.Elapsed().Seconds(), "pages/s")
			b.ReportMetric(pages/downloadDuration.Seconds(), "api-alone-pages/s")
			fixture.assertExactReport(output)
		})
	}
}

func (fixture *cliFixture) downloadAllPages() {
	const parallel = 16 // the default of --parallel
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * parallel}}
	defer client.CloseIdleConnections()
	var searches errgroup.Group
	for zone, listings := range map[string]int{"/amsterdam/": fixture.api.Listings, "/amsterdam/tuin/": fixture.api.Listings / 4} {
		searches.Go(func() error {
			var pages errgroup.Group
			pages.SetLimit(parallel)
			for page := range (listings + fakeapi.PageSize - 1) / fakeapi.PageSize {
				pages.Go(func() error {
					response, err := client.Get(
						fmt.Sprintf("%s%s/?zo=%s&page=%d&pagesize=25", fixture.baseURL, fakeapi.Key, zone, page+1),
					)
					if err != nil {
						return err
					}
					defer response.Body.Close()
					_, err = io.Copy(io.Discard, response.Body)
					return err
				})
			}
			return pages.Wait()
		})
	}
	testbed.Must(fixture, searches.Wait())
}
