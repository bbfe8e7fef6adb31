package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRequestIDIsDeduplicatedAcrossKill(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	signal := &protocol.SignalEntityRequest{
		InstanceId: counter.ID(),
		Name:       "add",
		Input:      protocol.Optional("1"),
		RequestId:  "2f6c1f0e-7b1d-4c55-9a39-5d0c8f1e6a42",
	}
	for range 3 {
		conn := dialRawGRPC(t, server.GRPC)
		testbed.Must(t, conn.Invoke(t.Context(), "/TaskHubSidecarService/SignalEntity", signal, new(emptypb.Empty)))
		server.Restart()
	}
	if count, err := perdure.Call(t.Context(), dialWithWorker(t, server.GRPC), add, counter, 0); count != 1 || err != nil {
		t.Errorf("the signal applied %d times (%v)", count, err)
	}
}

func TestIdempotencyKeyReturnsFirstResultAcrossKill(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server := testbed.StartServer(t)
		client, key := dialWithWorker(t, server.GRPC, transportOption), perdure.IdempotencyKey("once")
		ids := map[string]bool{}
		for range 2 {
			if count, err := perdure.Call(t.Context(), client, add, counter, 1, key); count != 1 || err != nil {
				t.Errorf("the call returned %d, %v; expected 1", count, err)
			}
			run, err := perdure.Start(t.Context(), client, echo, "hello", key)
			testbed.Must(t, err)
			ids[run.ID()] = true
			server.Restart()
		}
		if len(ids) != 1 {
			t.Errorf("one key started the runs %v", ids)
		}
	})
}

func TestRequestIDExpiresAfterDedupWindow(t *testing.T) {
	t.Parallel()
	client := dialWithWorker(t, testbed.StartServer(t, "--dedup-window", "1ms").GRPC)
	testbed.WaitUntil(t, "the key applies a second time", func() bool {
		count, err := perdure.Call(t.Context(), client, add, counter, 1, perdure.IdempotencyKey("k"))
		testbed.Must(t, err)
		return count > 1
	})
}

func TestRetentionPurgesEarlierRunsAfterKill(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	clients := []*perdure.Client{dialWithWorker(t, server.GRPC), dialWithWorker(t, server.GRPC, perdure.Hub("other"))}
	var runs sync.WaitGroup
	for _, client := range clients {
		for range 300 {
			runs.Go(func() {
				if err := runOrchestration(t, client, echo, "hello"); err != nil {
					t.Error(err)
				}
			})
		}
		if runOrchestration(t, client, echo, "fail") == nil {
			t.Fatal("the run did not fail")
		}
		_, err := perdure.Start(t.Context(), client, echo, "later", perdure.Delay(time.Hour))
		testbed.Must(t, err)
	}
	runs.Wait()

	server.Restart("--retain", "1ms,failed=30d")
	server.Restart("--retain", "1ms,failed=30d") // the kill happens during or near the first retention sweep
	for _, client := range clients {
		var remaining []string
		testbed.WaitUntil(t, "the completed runs are purged", func() bool {
			remaining = nil
			for run, err := range client.Instances(t.Context(), perdure.InstanceFilter{Payloads: true}) {
				testbed.Must(t, err)
				remaining = append(remaining, string(run.Input))
			}
			return len(remaining) <= 2
		})
		if actual := fmt.Sprint(remaining); actual != `["later" "fail"]` {
			t.Errorf("the inputs of the runs left are %s, expected the pending and the failed one", actual)
		}
	}
}

func TestSharedRateLimitHoldsAcrossKill(t *testing.T) {
	const permits, window, callsPerRun = 4, time.Second, 4
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		arrivals := make(chan time.Time, 100)
		service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			arrivals <- time.Now()
		}))
		defer service.Close()

		fetch := perdure.NewActivity[string, int]("fetch", perdure.Limit(perdure.NewRateLimit("service", permits, window)))
		crawl := perdure.NewOrchestration[string, []int]("crawl")
		app := perdure.NewApp()
		perdure.HandleActivity(app, fetch, func(_ context.Context, url string) (int, error) {
			return getHTTPStatus(service.Client(), url)
		})
		perdure.HandleOrchestration(app, crawl, func(ctx *perdure.Context, url string) ([]int, error) {
			var calls []perdure.Future[int]
			for range callsPerRun {
				calls = append(calls, fetch.Start(ctx, url))
			}
			return perdure.All(calls...)
		})
		server := testbed.StartServer(t)
		client := testbed.Dial(t, server.GRPC, transportOption)
		testbed.StartWorker(t, client, app, perdure.MaxActivities(2))
		testbed.StartWorker(t, testbed.Dial(t, server.GRPC, transportOption), app, perdure.MaxActivities(2))

		startTime := time.Now()
		var runs []perdure.Run[[]int]
		for range 3 {
			run, err := perdure.Start(t.Context(), client, crawl, service.URL)
			testbed.Must(t, err)
			runs = append(runs, run)
		}
		testbed.WaitUntil(t, "the first window is used up", func() bool { return len(arrivals) >= permits })
		server.Restart()
		for _, run := range runs {
			_, err := run.Wait(t.Context())
			testbed.Must(t, err)
		}

		// Windows are measured from startTime. A busy machine can delay a request
		// after its dispatch, and so shorten the gap to a later one.
		if len(arrivals) < 3*callsPerRun {
			t.Fatalf("the service saw only %d requests", len(arrivals))
		}
		for i := range len(arrivals) {
			if at, earliest := (<-arrivals).Sub(startTime), time.Duration(i/permits)*window; at < earliest {
				t.Errorf("request %d arrived after %v; the limit allows it after %v", i+1, at, earliest)
			}
		}
	})
}
