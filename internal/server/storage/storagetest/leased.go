package storagetest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

func newPartitionedPut(partition int, key, value string) storage.Write {
	return storage.Write{Key: key, Value: []byte(value), Partition: partition}
}

func assertKeys(t *testing.T, s storage.Reader, r storage.Range, expected string) {
	t.Helper()
	pairs, err := collectPairs(s, r, noLimit)
	var actual []string
	for _, p := range pairs {
		actual = append(actual, p.key)
	}
	if err != nil || !slices.Equal(actual, strings.Fields(expected)) {
		t.Fatalf("Scan(%+v) = %q, %v; expected %s", r, actual, err, expected)
	}
}

func testScanReturnsOwnedPartitions(t *testing.T, c cluster) {
	a, b, idle := c.join("a", 0, 1), c.join("b", 2), c.join("idle")
	mustCommit(
		t,
		a,
		newPartitionedPut(0, "o0", ""),
		newPartitionedPut(2, "o2", ""),
		newPartitionedPut(2, "p", ""),
		newPartitionedPut(1, "t1", ""),
		newPartitionedPut(2, "t2", ""),
		newPartitionedPut(0, "w0", ""),
		newPartitionedPut(3, "w3", "x"),
		newPut("z", ""),
	)
	for _, limit := range []storage.ScanLimit{{}, {Rows: 100, Bytes: 100}} {
		r := storage.Range{Start: "o", End: "zz", Limit: limit}
		assertKeys(t, c, r, "o0 o2 p t1 t2 w0 w3 z")
		assertKeys(t, a, r, "o0 p t1 w0 z")
		assertKeys(t, idle, r, "p z")
		r.Reverse = true
		assertKeys(t, b, r, "z t2 p o2")
	}
	assertGet(t, b, "w3", "x", true)

	mustCommit(
		t,
		b,
		newDelete("o2"),
		newDelete("t2"),
		newPartitionedPut(2, "o0", ""),
		newPartitionedPut(2, "t1", ""),
		newPartitionedPut(2, "w3", "moved"),
		newDelete("w0"),
	)
	assertKeys(t, a, storage.Range{Start: "o", End: "z"}, "p")
	assertScan(
		t,
		b,
		storage.Range{Start: "o", End: "z"},
		noLimit,
		[]pair{{"o0", ""}, {"p", ""}, {"t1", ""}, {"w3", "moved"}},
	)
}

func testScanStopsAtLimit(t *testing.T, c cluster) {
	s := c.join("a", 0)
	mustCommit(
		t,
		s,
		newPut("s", "12"),
		newPartitionedPut(1, "t1", "not counted"),
		newPut("t2", "345"),
		newPut("u", ""),
		newPut("w", "6"),
	)
	for _, test := range []struct {
		enough            storage.ScanLimit
		forward, backward string
	}{
		{storage.ScanLimit{Rows: 2, Bytes: 100}, "s t2", "w u"},
		{storage.ScanLimit{Rows: 100, Bytes: 1}, "s", "w"},
		{storage.ScanLimit{Rows: 100, Bytes: 2}, "s", "w u t2"},
		{storage.ScanLimit{Bytes: 3}, "s t2", "w u t2"},
		{storage.ScanLimit{Rows: 3}, "s t2 u", "w u t2"},
		{storage.ScanLimit{Rows: 100, Bytes: 100}, "s t2 u w", "w u t2 s"},
	} {
		assertKeys(t, s, storage.Range{Start: "s", End: "x", Limit: test.enough}, test.forward)
		assertKeys(t, s, storage.Range{Start: "s", End: "x", Limit: test.enough, Reverse: true}, test.backward)
	}
	skipping := storage.Range{
		Start: "s",
		End:   "x",
		Limit: storage.ScanLimit{Rows: 2},
		Skip:  []storage.Range{{Start: "s", End: "t"}, {Start: "u", End: "v"}},
	}
	assertKeys(t, s, skipping, "t2 w")
	assertScan(t, s, storage.Range{Start: "s", End: "x", Limit: storage.ScanLimit{Rows: 3}}, 1, []pair{{"s", "12"}})
}

func testPrefetch(t *testing.T, c cluster) {
	s := c.join("a")
	fits := strings.Repeat("x", storage.PrefetchBytes)
	mustCommit(t, s, newPut("a", "1"), newPut("empty", ""), newPut("fits", fits), newPut("large", fits+"x"))
	for _, p := range []storage.Prefetcher{c, s.(storage.Prefetcher)} {
		actual := map[string]string{}
		recordValue := func(key string, value []byte, found bool) {
			if actual[key] = string(value); !found {
				actual[key] = "absent"
			}
		}
		must(t, p.Prefetch(nil, recordValue))
		must(t, p.Prefetch([]string{"large", "missing", "fits", "empty", "a"}, recordValue))
		if expected := (map[string]string{"a": "1", "empty": "", "fits": fits, "missing": "absent"}); !maps.Equal(
			actual,
			expected,
		) {
			t.Errorf("prefetched %.20q; expected %.20q", actual, expected)
		}
	}
}

func testClosedViewRejectsCalls(t *testing.T, c cluster) {
	m, other := c.claim("a"), c.openHandle()
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, closed, orphaned := c.Leased(ctx, m), c.Leased(t.Context(), m), other.Leased(t.Context(), m)
	cancel()
	must(t, closed.Close())
	must(t, other.Close())
	for i, s := range []storage.Store{cancelled, closed, orphaned} {
		_, _, getErr := s.Get("a")
		_, scanErr := collectPairs(s, fullRange, noLimit)
		prefetchErr := s.(storage.Prefetcher).Prefetch([]string{"a"}, func(string, []byte, bool) {})
		if errs := []error{
			getErr,
			scanErr,
			prefetchErr,
			s.Commit(nil),
			s.Commit([]storage.Write{newPut("a", "1")}),
		}; slices.Contains(
			errs,
			nil,
		) {
			t.Errorf("handle %d still works: %v", i, errs)
		}
	}
	assertGet(t, c, "a", "", false)
	mustCommit(t, c.Leased(t.Context(), m))
}
