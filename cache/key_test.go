package cache_test

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestGetFindsStoredZeroValue(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		testbed.AssertEqual(t, fmt.Sprint(switches.Get(t.Context(), other, "fan")), "false false <nil>")
		testbed.Must(t, switches.Set(t.Context(), c, "fan", false))
		testbed.Must(t, notes.Set(t.Context(), c, "blank", ""))
		testbed.AssertEqual(t, fmt.Sprint(switches.Get(t.Context(), other, "fan")), "false true <nil>")
		testbed.AssertEqual(t, getNote(t, other, notes, "blank"), "")
		testbed.AssertEqual(t, loadNote(t.Context(), other, notes, "blank", "loaded"), "")
	})
}

func assertStoredAs[P, V any](t *testing.T, server *redistest.Server, c *cache.Cache, p P, value V, name, text string) {
	t.Helper()
	keyName, _, _ := strings.Cut(name, ":")
	key := cache.NewKey[P, V](keyName, time.Hour)
	testbed.Must(t, key.Set(t.Context(), c, p, value))
	testbed.AssertEqual(t, server.Do("GET", name), text)
	if actual, found, err := key.Get(t.Context(), c, p); !found || !reflect.DeepEqual(actual, value) {
		t.Errorf("%s reads back as %v, %v, %v", name, actual, found, err)
	}
}

func TestRedisEncodingIsPlain(t *testing.T) {
	type pair struct{ Left, Right string }
	type day struct {
		time.Time
		City string
	}
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	assertStoredAs(t, server, c, "urn:café", `say "hi"`, "Text:urn:café", `say "hi"`)
	assertStoredAs(t, server, c, -7, int64(math.MinInt64), "Whole:-7", "-9223372036854775808")
	assertStoredAs(t, server, c, uint8(7), uint64(math.MaxUint64), "Natural:7", "18446744073709551615")
	assertStoredAs(t, server, c, true, float32(0.1), "Fraction:true", "0.1")
	assertStoredAs(t, server, c, uuid.Max, []byte{0, 255}, "Bytes:"+uuid.Max.String(), "\x00\xff")
	assertStoredAs(t, server, c, struct{}{}, true, "Single:", "true")
	assertStoredAs(t, server, c, pair{Left: "a:b", Right: "c"}, profile{Name: "Ada", Visits: 2, Tags: nil}, "Pair:a%3Ab:c", `{"name":"Ada","visits":2}`)
	assertStoredAs(t, server, c, pair{Left: "a", Right: "b:c"}, profile{}, "Pair:a:b%3Ac", `{"name":"","visits":0}`)
	assertStoredAs(t, server, c, pair{Left: "a%3Ab", Right: "c"}, profile{}, "Pair:a%253Ab:c", `{"name":"","visits":0}`)
	assertStoredAs(t, server, c, day{City: "Ghent"}, (*profile)(nil), "Day:0001-01-01T00%3A00%3A00Z:Ghent", "null")
}

func TestNewKeyPanicsOnInvalidDeclaration(t *testing.T) {
	type hidden struct{ _ int }
	for cause, declare := range map[string]func(){
		"colon":          func() { cache.NewKey[string, int]("a:b", time.Hour) },
		"empty":          func() { cache.NewKey[string, int]("", time.Hour) },
		"positive":       func() { cache.NewKey[string, int]("Bad", 0) },
		"declared twice": func() { cache.NewKey[string, int]("Note", time.Hour) },
		"can be nil":     func() { cache.NewKey[*int, int]("Bad", time.Hour) },
		"not exported":   func() { cache.NewKey[hidden, int]("Bad", time.Hour) },
		"[]int is not":   func() { cache.NewKey[[]int, int]("Bad", time.Hour) },
	} {
		t.Run(cause, func(t *testing.T) {
			defer func() { assertContains(t, recover(), cause) }()
			declare()
		})
	}
}

func assertContains(t *testing.T, actual any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(actual), part) {
		t.Fatalf("actual %v, expected it to have %q", actual, part)
	}
}

func TestEntryTTLOverridesKeyTTL(t *testing.T) {
	brief := cache.NewKey[string, string]("Brief", time.Microsecond)
	forEachStore(t, func(t *testing.T, c, _ *cache.Cache) {
		testbed.Must(t, brief.SetFor(t.Context(), c, "kept", "x", math.MaxInt64))
		testbed.Must(t, brief.Set(t.Context(), c, "set", "x"))
		testbed.AssertEqual(t, loadNote(t.Context(), c, brief, "loaded", "x"), "x")
		testbed.Must(t, notes.SetFor(t.Context(), c, "own", "x", time.Millisecond))
		testbed.WaitUntil(t, "they have expired", func() bool {
			return getNote(t, c, brief, "set") == missing && getNote(t, c, brief, "loaded") == missing && getNote(t, c, notes, "own") == missing
		})
		testbed.AssertEqual(t, getNote(t, c, brief, "kept"), "x")
		testbed.AssertEqual(t, loadNote(t.Context(), c, brief, "loaded", "again"), "again")
		assertContains(t, notes.SetFor(t.Context(), c, "own", "x", 0), "must be positive")
	})
}

func TestGetManyAndRemoveMany(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, _ *cache.Cache) {
		for _, key := range everyNoteKind {
			names := make([]string, 1200)
			for i := range names {
				names[i] = strconv.Itoa(i)
			}
			for _, name := range []string{"0", "1199", "kept"} {
				testbed.Must(t, key.Set(t.Context(), c, name, name))
			}
			testbed.AssertEqual(t, fmt.Sprint(key.GetMany(t.Context(), c, "1199", "5", "0")), "[{1199 true} { false} {0 true}] <nil>")
			testbed.Must(t, key.Remove(t.Context(), c, names...))
			testbed.AssertEqual(t, fmt.Sprint(key.GetMany(t.Context(), c, "1199", "kept", "0")), "[{ false} {kept true} { false}] <nil>")
		}
	})
}

func TestConcurrentAddSucceedsOnce(t *testing.T) {
	forEachStore(t, func(t *testing.T, c, other *cache.Cache) {
		var winners atomic.Int32
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() {
				if added, _ := switches.Add(t.Context(), []*cache.Cache{c, other}[i%2], "once", true); added {
					winners.Add(1)
				}
			})
		}
		callers.Wait()
		testbed.AssertEqual(t, winners.Load(), 1)
	})
}

func TestValuesAreCopied(t *testing.T) {
	c, ada := openCache(t, cache.Config{}), profile{Tags: []string{"first"}}
	testbed.Must(t, profiles.Set(t.Context(), c, 1, ada))
	ada.Tags[0] = "changed"
	actual, _, _ := profiles.Get(t.Context(), c, 1)
	testbed.AssertEqual(t, actual.Tags[0], "first")
}

func TestMemoryStoreEnforcesMaxBytes(t *testing.T) {
	c, page := openCache(t, cache.Config{MaxBytes: 100_000}), strings.Repeat("x", 1000)
	names := make([]string, 1000)
	for i := range names {
		names[i] = strconv.Itoa(i)
		testbed.Must(t, notes.Set(t.Context(), c, names[i], page))
	}
	testbed.WaitUntil(t, "some pages are kept, and no more than fit", func() bool {
		before := c.Stats().Hits
		_, err := notes.GetMany(t.Context(), c, names...)
		testbed.Must(t, err)
		kept := c.Stats().Hits - before
		return kept > 0 && kept <= 100
	})
}

func TestOversizedValueIsRejectedAndInvalidatesEntry(t *testing.T) {
	c := openCache(t, cache.Config{MaxBytes: 1000})
	testbed.Must(t, notes.Set(t.Context(), c, "n", "old"))
	assertContains(t, notes.Set(t.Context(), c, "n", strings.Repeat("x", 1000)), "MaxBytes")
	testbed.AssertEqual(t, getNote(t, c, notes, "n"), missing)
}
