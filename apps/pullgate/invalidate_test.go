package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startBlockedPoll sends bakeryPull and returns once the backend has received it. The backend sends its empty-channel
// response when finish is called.
func startBlockedPoll(g gateClient, b *mockBackend) (finish func()) {
	found := make(chan struct{})
	proceed := make(chan struct{})
	result := make(chan httpResult, 1)
	b.setHandler(func(w http.ResponseWriter, r *http.Request) {
		b.setResponse(emptyResponse)
		close(found)
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, emptyResponse)
	})
	go func() { result <- g.sendPull(bakeryPull) }()
	select {
	case <-found:
	case actual := <-result:
		g.t.Fatalf("the poll was answered by %s", actual.getResponder())
	}
	return func() {
		close(proceed)
		testbed.AssertEqual(g.t, (<-result).body, emptyResponse)
	}
}

// startTwoGateProcesses starts two pullgate processes that share redis.
func startTwoGateProcesses(t *testing.T, redis *redistest.Server) (first, second gateClient, b *mockBackend) {
	b = startBackend(t)
	first, _ = startProcess(t, b, testPartners, "--redis", redis.URL())
	second, _ = startProcess(t, b, testPartners, "--redis", redis.URL())
	return first, second, b
}

func TestInvalidateClearsOnlyNamedOrganisation(t *testing.T) {
	g, _ := startFlaggedGate(t)
	urgent := mustReplace(bakeryPull, "urn:orders", "urn:orders/urgent")
	g.assertSetsFlag(urgent)
	g.assertSetsFlag(dairyPull)
	testbed.AssertEqual(t, g.sendInvalidate("bakery"), http.StatusOK)
	g.assertSetsFlag(bakeryPull)
	g.assertSetsFlag(urgent)
	testbed.AssertEqual(t, g.sendPull(dairyPull).getResponder(), "gate")
	testbed.AssertEqual(t, g.sendInvalidate("dairy & co"), http.StatusOK)
	g.assertSetsFlag(dairyPull)
	testbed.AssertContains(t, g.getMetrics(), `requests_total{outcome="answered"} 7`,
		`requests_total{outcome="polled"} 6`, `{outcome="confirmed"} 2`)
}

func TestInvalidateReportsInvalidRequest(t *testing.T) {
	g, _ := startFlaggedGate(t)
	testbed.AssertEqual(t, g.sendInvalidate(""), http.StatusBadRequest)
	testbed.AssertEqual(t, g.sendRequest(http.MethodPost, g.adminURL+"/invalidate?organization=bakery", "").status,
		http.StatusBadRequest)
	testbed.AssertEqual(t, g.sendRequest(http.MethodGet, g.adminURL+"/invalidate?organisation=bakery", "").status,
		http.StatusMethodNotAllowed)
	testbed.AssertContains(t, g.sendRequest(http.MethodPost, g.adminURL+"/invalidate?organisation=Bakery", "").body,
		"check the spelling")
	testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "gate")
}

func TestGatesShareFlagsInvalidationsAndNonces(t *testing.T) {
	first, second, _ := startTwoGateProcesses(t, redistest.Start(t))
	first.assertSetsFlag(bakeryPull)
	digest := buildDigestPull("rye", 0)
	testbed.AssertEqual(t, second.sendPull(digest).getResponder(), "gate")
	testbed.AssertEqual(t, second.sendPull(digest).getResponder(), "backend")
	testbed.AssertEqual(t, first.sendPull(digest).getResponder(), "backend")

	testbed.AssertEqual(t, second.sendInvalidate("bakery"), http.StatusOK)
	digest = buildDigestPull("rye", 0)
	testbed.AssertEqual(t, first.sendPull(digest).getResponder(), "backend")
	testbed.AssertEqual(t, first.sendPull(digest).getResponder(), "backend")
	testbed.AssertEqual(t, second.sendPull(bakeryPull).getResponder(), "gate")
}

func TestInFlightPollCannotUndoInvalidation(t *testing.T) {
	first, second, b := startTwoGateProcesses(t, redistest.Start(t))
	for _, interleave := range []func(){func() {}, func() { second.sendPull(mustReplace(bakeryPull, "urn:orders", "urn:other")) }} {
		finish := startBlockedPoll(first, b)
		testbed.AssertEqual(t, second.sendInvalidate("bakery"), http.StatusOK)
		interleave() // a poll of another channel starts the next generation
		b.setResponse(userMessage)
		finish()
		testbed.AssertEqual(t, first.sendPull(bakeryPull).body, userMessage)
		testbed.AssertEqual(t, second.sendPull(bakeryPull).body, userMessage)
	}
}

func TestPullAfterInvalidationReachesBackendUnderConcurrency(t *testing.T) {
	first, second, b := startTwoGateProcesses(t, redistest.Start(t))
	var pollers sync.WaitGroup
	defer pollers.Wait()
	for range 40 {
		b.setResponse(emptyResponse)
		for _, g := range []gateClient{first, second, first, second} {
			pollers.Go(func() { g.sendPull(bakeryPull) })
		}
		first.sendPull(bakeryPull)
		b.setResponse(userMessage)
		testbed.AssertEqual(t, second.sendInvalidate("bakery"), http.StatusOK)
		testbed.AssertEqual(t, first.sendPull(bakeryPull).body, userMessage)
		pollers.Wait()
		testbed.AssertEqual(t, second.sendPull(bakeryPull).body, userMessage)
	}
}

func TestLaggingReplicaCannotServeStaleFlag(t *testing.T) {
	primary := redistest.Start(t)
	replica := primary.Replica()
	b := startBackend(t)
	g := startGate(t, b, cache.Config{URL: primary.URL(), ReplicaURL: replica.URL()}, time.Hour)
	g.assertSetsFlag(bakeryPull)
	replica.CatchUp(primary)
	replica.PauseReplication()
	testbed.AssertEqual(t, g.sendInvalidate("bakery"), http.StatusOK)
	testbed.AssertEqual(t, replica.Do("EXISTS", "NoMessagesAvailable:bakery::"), "1")
	testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "backend")
}

func TestRedisOutageForwardsPullsAndFailsInvalidations(t *testing.T) {
	redis := redistest.Start(t)
	b := startBackend(t)
	g, _ := startProcess(t, b, testPartners, "--redis", redis.URL(), "--redis-timeout", "200ms")
	for _, outage := range []func() (end func()){redis.Freeze, func() func() { redis.Kill(); return redis.Restart }} {
		b.setResponse(emptyResponse)
		testbed.WaitUntil(t, "the gate answers", func() bool { return g.sendPull(bakeryPull).getResponder() == "gate" })
		end := outage()
		b.setResponse(userMessage)
		testbed.AssertEqual(t, g.sendInvalidate("bakery"), http.StatusServiceUnavailable)
		testbed.AssertEqual(t, g.sendPull(bakeryPull).body, userMessage)
		testbed.AssertEqual(t, g.sendPull(buildDigestPull("rye", 0)).body, userMessage)
		testbed.AssertEqual(t, g.sendRequest(http.MethodGet, g.adminURL+"/healthz", "").status, http.StatusOK)
		end()
		testbed.WaitUntil(t, "the invalidation is confirmed",
			func() bool { return g.sendInvalidate("bakery") == http.StatusOK })
		testbed.AssertEqual(t, g.sendPull(bakeryPull).body, userMessage)
	}
	testbed.AssertEqual(t, strings.Contains(g.getMetrics(), "pullgate_cache_errors_total 0"), false)
}

func TestAmbiguousChannelBypassesCache(t *testing.T) {
	g := startGate(t, startBackend(t), cache.Config{}, time.Hour)
	unnamed := mustReplace(bakeryPull, ` mpc="urn:orders"`, "")
	prefixed := mustReplace(bakeryPull, ` mpc=`, ` xmlns:x="urn:x" x:mpc=`)
	testbed.AssertEqual(t, g.sendPull(prefixed).getResponder(), "backend")
	g.assertSetsFlag(unnamed)
	testbed.AssertEqual(t, g.sendPull(prefixed).getResponder(), "backend")
}
