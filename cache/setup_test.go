package cache_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type profile struct {
	Name   string   `json:"name"`
	Visits int      `json:"visits"`
	Tags   []string `json:"tags,omitempty"`
}

var (
	notes         = cache.NewKey[string, string]("Note", time.Hour)
	primaryNotes  = cache.NewKey[string, string]("PrimaryNote", time.Hour, cache.Primary())
	trackedNotes  = cache.NewKey[string, string]("TrackedNote", time.Hour, cache.Tracked())
	switches      = cache.NewKey[string, bool]("Switch", time.Hour)
	profiles      = cache.NewKey[int, profile]("Profile", time.Hour)
	everyNoteKind = map[string]noteKey{"plain": notes, "tracked": trackedNotes}
)

type noteKey = cache.Key[string, string]

// openCache defaults to a long timeout, so that a busy machine is not mistaken for a Redis failure.
func openCache(t testing.TB, config cache.Config) *cache.Cache {
	t.Helper()
	config.Timeout, config.Log = cmp.Or(config.Timeout, time.Minute), testbed.NewLogger(t)
	c, err := cache.Open(config)
	testbed.Must(t, err)
	t.Cleanup(c.Close)
	return c
}

// forEachStore gives a test two caches with the same entries. On Redis they share nothing else.
func forEachStore(t *testing.T, test func(t *testing.T, c, other *cache.Cache)) {
	t.Parallel()
	t.Run("in process", func(t *testing.T) {
		c := openCache(t, cache.Config{})
		test(t, c, c)
	})
	t.Run("on Redis", func(t *testing.T) {
		config := cache.Config{URL: redistest.Start(t).URL()}
		test(t, openCache(t, config), openCache(t, config))
	})
}

const missing = "(missing)"

// getNote returns a note, missing, or the text of the error.
func getNote(t *testing.T, c *cache.Cache, key noteKey, name string) string {
	value, found, err := key.Get(t.Context(), c, name)
	if err != nil {
		return err.Error()
	} else if !found {
		return missing
	}
	return value
}

// loadNote returns what Load does, or the text of the error, when the source holds this value.
func loadNote(ctx context.Context, c *cache.Cache, key noteKey, name, source string) string {
	return loadNoteFrom(ctx, c, key, name, func() string { return source })
}

func loadNoteFrom(ctx context.Context, c *cache.Cache, key noteKey, name string, source func() string) string {
	value, err := key.Load(ctx, c, name, func(context.Context, string) (string, error) { return source(), nil })
	if err != nil {
		return err.Error()
	}
	return value
}

// startBlockedLoad returns once a load of "n" has read value. The load returns when finish is called.
func startBlockedLoad(t *testing.T, c *cache.Cache, key noteKey, value string) (finish func() string) {
	t.Helper()
	started, proceed, result := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	go func() {
		result <- loadNoteFrom(t.Context(), c, key, "n", func() string {
			close(started)
			<-proceed
			return value
		})
	}()
	select {
	case <-started:
	case actual := <-result:
		t.Fatalf("the load was not called, and Load gave %q", actual)
	}
	return func() string {
		close(proceed)
		return <-result
	}
}
