package cache_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const shortTimeout = 100 * time.Millisecond

// longConnectionTimeouts leaves the cache's own deadline as the only timeout of a call.
const longConnectionTimeouts = "?write_timeout=1h&dial_timeout=1h"

var outages = map[string]func(*redistest.Server) (end func()){
	"frozen": (*redistest.Server).Freeze,
	"killed": func(s *redistest.Server) func() {
		s.Kill()
		return s.Restart
	},
}

func forEachOutage(t *testing.T, test func(t *testing.T, server *redistest.Server, begin func() (end func()))) {
	t.Parallel()
	for name, begin := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			test(t, server, func() func() { return begin(server) })
		})
	}
}

func waitForRedis(t *testing.T, c *cache.Cache) {
	t.Helper()
	testbed.WaitUntil(t, "the cache works", func() bool {
		return notes.Set(t.Context(), c, "probe", "up") == nil && getNote(t, c, notes, "probe") == "up"
	})
}

func TestLoadAndMiddlewareSurviveOutageAndRecover(t *testing.T) {
	forEachOutage(t, func(t *testing.T, server *redistest.Server, begin func() func()) {
		c := openCache(t, cache.Config{URL: server.URL() + longConnectionTimeouts, Timeout: shortTimeout, Pause: time.Millisecond})
		handler := c.Middleware(func(c *cache.Cache, r *http.Request, _ []byte) (http.Handler, error) {
			_, _, err := notes.Get(r.Context(), c, "probe")
			return newTextHandler("shortcut"), err
		})(newTextHandler("handler"))
		get := func() string { return serveRequest(handler, httptest.NewRequest(http.MethodGet, "/", nil)) }
		waitForRedis(t, c)

		end, before := begin(), c.Stats().Errors
		for range 3 {
			testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "probe", "loaded"), "loaded")
			testbed.AssertEqual(t, get(), "handler")
		}
		testbed.AssertEqual(t, c.Stats().Errors-before, 6)
		testbed.AssertEqual(t, errors.Is(notes.Remove(t.Context(), c, "n"), cache.ErrUnavailable), true)

		end()
		testbed.WaitUntil(t, "the shortcut answers", func() bool { return get() == "shortcut" })
	})
}

func TestPauseSkipsAllCallsExceptRemove(t *testing.T) {
	forEachOutage(t, func(t *testing.T, server *redistest.Server, begin func() func()) {
		c := openCache(t, cache.Config{URL: server.URL() + longConnectionTimeouts, Timeout: shortTimeout, Pause: time.Hour})
		end := begin()
		for range 3 {
			assertContains(t, getNote(t, c, notes, "n"), "unavailable")
		}
		end()
		server.Do("SET", "Note:n", "stale")
		assertContains(t, getNote(t, c, notes, "n"), "unavailable")
		testbed.WaitUntil(t, "a removal gets through", func() bool { return notes.Remove(t.Context(), c, "n") == nil })
		testbed.AssertEqual(t, server.Do("EXISTS", "Note:n"), "0")
	})
}

func TestCallerDeadlineLeavesTimeForLoad(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL() + longConnectionTimeouts, Timeout: time.Hour})
	server.Freeze()
	testbed.WaitUntil(t, "a load fits in its deadline", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*shortTimeout)
		defer cancel()
		return loadNote(ctx, c, notes, "n", "loaded") == "loaded"
	})
}

func TestShortDeadlinesDoNotPauseHealthyRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL() + longConnectionTimeouts, Timeout: time.Hour, Pause: time.Hour})
	testbed.Must(t, notes.Set(t.Context(), c, "n", "stored"))
	thaw := server.Freeze()
	testbed.WaitUntil(t, "several have given up", func() bool {
		loadWithShortDeadline(t, c)
		return c.Stats().Errors >= 5
	})
	thaw()
	testbed.AssertEqual(t, getNote(t, c, notes, "n"), "stored")
}

func TestShortDeadlinesPauseUnresponsiveRedis(t *testing.T) {
	t.Parallel()
	server, log := redistest.Start(t), new(strings.Builder)
	c, err := cache.Open(cache.Config{URL: server.URL() + longConnectionTimeouts, Timeout: shortTimeout, Log: slog.New(slog.NewTextHandler(log, nil))})
	testbed.Must(t, err)
	defer c.Close()
	defer server.Freeze()()
	testbed.WaitUntil(t, "the pause begins", func() bool {
		loadWithShortDeadline(t, c)
		return strings.Contains(log.String(), "continuing without it")
	})
}

func loadWithShortDeadline(t *testing.T, c *cache.Cache) {
	ctx, cancel := context.WithTimeout(t.Context(), shortTimeout/5)
	defer cancel()
	loadNote(ctx, c, notes, "n", "loaded")
}

func TestOpenSucceedsDuringOutage(t *testing.T) {
	forEachOutage(t, func(t *testing.T, server *redistest.Server, begin func() func()) {
		end := begin()
		c := openCache(t, cache.Config{URL: server.URL(), Timeout: shortTimeout, Pause: time.Millisecond})
		testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "loaded"), "loaded")
		end()
		waitForRedis(t, c)
	})
}

func TestLoadAfterRemoveIsIndependentDuringOutage(t *testing.T) {
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	server.Kill()
	finish := startBlockedLoad(t, c, notes, "stale")
	assertContains(t, notes.Remove(t.Context(), c, "n"), "unavailable")
	testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "fresh"), "fresh")
	finish()
}

func TestClosedCacheReturnsError(t *testing.T) {
	c := openCache(t, cache.Config{URL: redistest.Start(t).URL()})
	c.Close()
	assertContains(t, notes.Remove(t.Context(), c, "n"), "closed")
}
