package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
)

// The baseline is a bare handler that reads the same request and returns the same bytes. The clients run in this
// process too, with the same cost in both measurements.
func BenchmarkEmptyPoll(b *testing.B) {
	text, digest := func() string { return bakeryPull }, func() string { return buildDigestPull("rye", 0) }
	b.Run("in process", func(b *testing.B) { comparePolls(b, cache.Config{}, text) })
	b.Run("on Redis", func(b *testing.B) { comparePolls(b, cache.Config{URL: redistest.Start(b).URL()}, text) })
	b.Run("digests on Redis",
		func(b *testing.B) { comparePolls(b, cache.Config{URL: redistest.Start(b).URL()}, digest) })
}

func comparePolls(b *testing.B, config cache.Config, pull func() string) {
	g := startGate(b, startBackend(b), config, time.Hour)
	g.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: redistest.Callers}}
	g.assertSetsFlag(bakeryPull)
	responseBody := []byte(g.sendPull(bakeryPull).body)
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", soapContentType)
		_, _ = w.Write(responseBody)
	}))
	defer bare.Close()
	poll := func(targetURL string) func(int) error {
		return func(int) error {
			if from := g.sendRequest(http.MethodPost, targetURL, pull()).getResponder(); from != "gate" {
				return fmt.Errorf("answered by %s", from)
			}
			return nil
		}
	}
	redistest.Compare(b, poll(g.publicURL), poll(bare.URL))
}
