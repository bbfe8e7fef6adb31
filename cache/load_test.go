package cache_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestConcurrentMissesShareOneLoad(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		finish := startBlockedLoad(t, c, notes, "loaded")
		results := make(chan string)
		for range 199 {
			go func() { results <- loadNote(t.Context(), c, notes, "n", "loaded again") }()
		}
		testbed.WaitUntil(t, "all have missed", func() bool { return c.Stats().Misses == 200 })
		testbed.AssertEqual(t, finish(), "loaded")
		for range 199 {
			testbed.AssertEqual(t, <-results, "loaded")
		}
		testbed.AssertEqual(t, c.Stats(), cache.Stats{Misses: 200, Loads: 1})
		testbed.AssertEqual(t, getNote(t, other, notes, "n"), "loaded")
	})
}

func TestLoadStartedBeforeRemoveIsNotStored(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		for _, key := range everyNoteKind {
			finish := startBlockedLoad(t, c, key, "stale")
			testbed.AssertEqual(t, getNote(t, other, key, "n"), missing)
			testbed.Must(t, key.Remove(t.Context(), other, "n"))
			testbed.AssertEqual(t, finish(), "stale")
			testbed.AssertEqual(t, loadNote(t.Context(), other, key, "n", "fresh"), "fresh")
		}
	})
}

func TestLoadAfterRemoveIsIndependentOfEarlierLoad(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		finishStale := startBlockedLoad(t, c, notes, "stale")
		testbed.Must(t, notes.Remove(t.Context(), other, "n"))
		finishFresh := startBlockedLoad(t, c, notes, "fresh")
		finishStale()
		testbed.AssertEqual(t, getNote(t, other, notes, "n"), missing)
		finishFresh()
		testbed.AssertEqual(t, getNote(t, other, notes, "n"), "fresh")
	})
}

func TestLoadDoesNotOverwriteLaterSet(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		finish := startBlockedLoad(t, c, notes, "stale")
		testbed.Must(t, notes.Set(t.Context(), other, "n", "fresh"))
		finish()
		testbed.AssertEqual(t, getNote(t, c, notes, "n"), "fresh")
	})
}

func TestExternalDeleteOrRestartInvalidatesLease(t *testing.T) {
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	for _, remove := range []func(){func() { server.Do("DEL", "Note:n") }, server.Restart} {
		finish := startBlockedLoad(t, c, notes, "stale")
		remove()
		testbed.WaitUntil(t, "Redis answers", func() bool { return getNote(t, c, notes, "n") == missing })
		finish()
		testbed.AssertEqual(t, server.Do("EXISTS", "Note:n"), "0")
	}
}

func TestLoadIsNeverStaleAfterRemove(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		var source, confirmed atomic.Int64
		var readers sync.WaitGroup
		const versions = 150
		read := func(c *cache.Cache) bool {
			oldest := confirmed.Load()
			text := loadNoteFrom(t.Context(), c, notes, "n", func() string {
				version := source.Load()
				getNote(t, c, notes, "detour") // so that removals fall inside loads
				return fmt.Sprint(version)
			})
			if actual, err := strconv.ParseInt(text, 10, 64); err != nil || actual < oldest {
				t.Errorf("actual %s after the removal for version %d", text, oldest)
			}
			return oldest < versions && !t.Failed()
		}
		for i := range 6 {
			readers.Go(func() {
				for n := 0; n < 2000 && read([]*cache.Cache{c, other}[i%2]); {
					n++
				}
			})
		}
		defer readers.Wait()
		for version := int64(1); version <= versions; version++ {
			source.Store(version)
			testbed.Must(t, notes.Remove(t.Context(), other, "n"))
			confirmed.Store(version)
			read(c)
		}
	})
}

func TestWaitersShareErrorAndSurviveLeaderCancelOrPanic(t *testing.T) {
	for name, scenario := range map[string]struct {
		end      func(cancel func()) error
		expected string
	}{
		"error":        {func(func()) error { return errors.New("the database is down") }, "the database is down"},
		"cancellation": {func(cancel func()) error { cancel(); return context.Canceled }, "own"},
		"panic":        {func(func()) error { panic("a bug") }, "own"},
	} {
		t.Run(name, func(t *testing.T) {
			c := openCache(t, cache.Config{})
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				proceed, waiter := make(chan struct{}), make(chan string)
				go func() {
					defer func() { _ = recover() }()
					_, _ = notes.Load(ctx, c, "n", func(context.Context, string) (string, error) {
						<-proceed
						return "", scenario.end(cancel)
					})
				}()
				synctest.Wait()
				go func() { waiter <- loadNote(t.Context(), c, notes, "n", "own") }()
				synctest.Wait()
				close(proceed)
				testbed.AssertEqual(t, <-waiter, scenario.expected)
				testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "own"), "own")
			})
		})
	}
}

func TestWaiterHonorsCancellation(t *testing.T) {
	c := openCache(t, cache.Config{})
	finish := startBlockedLoad(t, c, notes, "loaded")
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan string)
	go func() { result <- loadNote(ctx, c, notes, "n", "own") }()
	testbed.WaitUntil(t, "it has missed", func() bool { return c.Stats().Misses == 2 })
	cancel()
	testbed.AssertEqual(t, <-result, context.Canceled.Error())
	testbed.AssertEqual(t, finish(), "loaded")
}

func TestUndecodableValueFailsGetAndIsReplacedByLoad(t *testing.T) {
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	server.Do("SET", "Switch:fan", "on")
	assertContains(t, fmt.Sprint(switches.Get(t.Context(), c, "fan")), "Switch:fan does not hold a bool")
	on, err := switches.Load(t.Context(), c, "fan", func(context.Context, string) (bool, error) { return true, nil })
	testbed.AssertEqual(t, on && err == nil, true)
	testbed.AssertEqual(t, server.Do("GET", "Switch:fan"), "true")
}

func TestLoadPreservesForeignHash(t *testing.T) {
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	server.Do("HSET", "Note:n", "field", "theirs")
	testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "loaded"), "loaded")
	testbed.AssertEqual(t, server.Do("HGET", "Note:n", "field")+server.Do("TTL", "Note:n"), "theirs-1")
}
