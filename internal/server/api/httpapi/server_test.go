package httpapi_test

import (
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestGuardProtectsAPIAndDashboard(t *testing.T) {
	server := testbed.StartServer(t)
	testbed.StartWorker(t, testbed.Dial(t, server.GRPC), newApp())
	sendToServer(t, server, "POST /api/entities/counter/a%2Fb/add", "1", "Idempotency-Key: one").assertBody("1")
	sendToServer(t, server, "GET /", "").assertStatus(200, "<html")
	for _, line := range []string{"GET /", "GET /metrics", "GET /api/instances"} {
		sendToServer(t, server, line, "", "Host: rebound.example").assertStatus(403)
	}
	sendToServer(t, server, "POST /api/entities/counter/a%2Fb/add", "1", "Sec-Fetch-Site: cross-site").assertStatus(403)

	hostname, err := os.Hostname()
	testbed.Must(t, err)
	server.Restart("--insecure-no-token")
	sendToServer(t, server, "GET /healthz", "", "Host: "+hostname).assertStatus(200)
	sendToServer(t, server, "GET /healthz", "", "Host: rebound.example").assertStatus(403)

	server.Restart("--token", "secret")
	sendToServer(t, server, "GET /api/entities/counter/a%2Fb", "").assertStatus(401)
	sendToServer(t, server, "POST /api/entities/counter/a%2Fb/add", "1", "Idempotency-Key: one", "Authorization: Bearer secret").
		assertBody("1")
	login := sendToServer(t, server, "POST /login", "token=secret", "Content-Type: application/x-www-form-urlencoded")
	cookie, _, _ := strings.Cut(login.header.Get("Set-Cookie"), ";")
	sendToServer(t, server, "GET /api/entities/counter/a%2Fb", "", "Cookie: "+cookie).assertBody("1")
}

func TestPendingRequestsGetResponsesOnShutdown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	server := testbed.StartServer(t)
	var calls sync.WaitGroup
	defer calls.Wait()
	calls.Go(func() {
		sendToServer(t, server, "POST /api/orchestrations/echo?id=a&wait=1h", "").assertStatus(202, `"id":"a"`)
	})
	calls.Go(func() {
		sendToServer(t, server, "POST /api/entities/counter/a/add?wait=1h", "1").assertStatus(503, "Idempotency-Key")
	})
	testbed.WaitUntil(t, "both calls wait for a worker", func() bool {
		return strings.Count(sendToServer(t, server, "GET /api/overview", "").body, `"ready":1`) == 2
	})
	server.Stop()
}

// BenchmarkAPI calls the real server, which has a Go worker on its stream.
func BenchmarkAPI(b *testing.B) {
	const callers = 32
	httpClient.Transport = &http.Transport{MaxIdleConnsPerHost: callers}
	for _, size := range []struct{ name, body string }{{"small", `{"n":1}`}, {"1MB", `"` + strings.Repeat("x", 1e6-2) + `"`}} {
		for _, request := range []struct{ name, line, body string }{
			{"start", "POST /api/orchestrations/echo?wait=1m", size.body},
			{"call", "POST /api/entities/note/a/set", size.body},
			{"read", "GET /api/entities/note/a", ""},
		} {
			for _, load := range []struct {
				name    string
				callers int
			}{{"alone", 1}, {"32callers", callers}} {
				b.Run(request.name+"/"+size.name+"/"+load.name, func(b *testing.B) {
					server := testbed.StartServer(b)
					testbed.StartWorker(b, testbed.Dial(b, server.GRPC), newApp())
					sendToServer(b, server, "POST /api/entities/note/a/set", size.body).assertStatus(200)
					runConcurrently(b, load.callers, func() {
						sendToServer(b, server, request.line, request.body).assertBody(size.body)
					})
				})
			}
		}
	}
}

// runConcurrently times b.N requests, split between the callers.
func runConcurrently(b *testing.B, callers int, request func()) {
	b.ResetTimer()
	var all sync.WaitGroup
	for first := range callers {
		all.Go(func() {
			for i := first; i < b.N; i += callers {
				request()
			}
		})
	}
	all.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
}
