package storagetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var fullRange = storage.Range{End: "\xff\xff\xff\xff"}

func testSetOverwriteDelete(t *testing.T, s storage.Store) {
	assertGet(t, s, "a", "", false)
	mustCommit(t, s, newPut("a", "1"), newPut("b", "2"))
	assertGet(t, s, "a", "1", true)
	mustCommit(
		t,
		s,
		newPut("a", "3"),
		storage.Write{Key: "b", Value: []byte("ignored"), Delete: true},
		newDelete("absent"),
	)
	assertGet(t, s, "b", "", false)
	assertScan(t, s, fullRange, noLimit, []pair{{"a", "3"}})
}

func testEmptyValues(t *testing.T, s storage.Store) {
	mustCommit(t, s, storage.Write{Key: "empty", Value: []byte{}}, storage.Write{Key: "nil"})
	assertGet(t, s, "empty", "", true)
	assertGet(t, s, "nil", "", true)
	assertScan(t, s, fullRange, noLimit, []pair{{"empty", ""}, {"nil", ""}})
}

func testEmptyCommit(t *testing.T, s storage.Store) {
	mustCommit(t, s)
	assertScan(t, s, fullRange, noLimit, nil)
}

func testEmptyKeyIsRejected(t *testing.T, s storage.Store) {
	if s.Commit([]storage.Write{newPut("a", "1"), newPut("", "2")}) == nil {
		t.Error("Commit accepted the empty key")
	}
	assertGet(t, s, "", "", false)
	assertScan(t, s, fullRange, noLimit, nil)
}

func testLargeValue(t *testing.T, s storage.Store) {
	large := strings.Repeat("0123456789", 1<<20)
	mustCommit(t, s, newPut("large", large), newPut("small", "1"))
	assertGet(t, s, "large", large, true)
	assertScan(t, s, fullRange, noLimit, []pair{{"large", large}, {"small", "1"}})
}

func testValueOutlivesLaterCommits(t *testing.T, s storage.Store) {
	mustCommit(t, s, newPut("a", "first"))
	retained, _, err := s.Get("a")
	mustCommit(t, s, newPut("a", "later"))
	assertGet(t, s, "a", "later", true)
	if err != nil || string(retained) != "first" {
		t.Fatalf("kept value = %q, %v; expected %q", retained, err, "first")
	}
}

func testRanges(t *testing.T, s storage.Store) {
	for _, key := range []string{"b", "b\x00", "ba", "c", "\xff"} {
		mustCommit(t, s, newPut(key, "v"+key))
	}
	for _, test := range []struct {
		name, start, end string
		expected         []string
	}{
		{"in byte order", "", "\xff\x00", []string{"b", "b\x00", "ba", "c", "\xff"}},
		{"with start, without end", "b", "c", []string{"b", "b\x00", "ba"}},
		{"bounds between keys", "b\x01", "d", []string{"ba", "c"}},
		{"one key", "b", "b\x00", []string{"b"}},
		{"gap", "d", "e", nil},
		{"empty", "b", "b", nil},
		{"inverted", "c", "b", nil},
		{"no end", "b", "", nil},
		{"zero", "", "", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			var expected []pair
			for _, key := range test.expected {
				expected = append(expected, pair{key, "v" + key})
			}
			assertScan(t, s, storage.Range{Start: test.start, End: test.end}, noLimit, expected)
			slices.Reverse(expected)
			assertScan(t, s, storage.Range{Start: test.start, End: test.end, Reverse: true}, noLimit, expected)
		})
	}
}

func testScanStopsEarly(t *testing.T, s storage.Store) {
	mustCommit(t, s, newPut("a", "1"), newPut("b", "2"), newPut("c", "3"))
	assertScan(t, s, storage.Range{End: "z"}, 2, []pair{{"a", "1"}, {"b", "2"}})
	assertScan(t, s, storage.Range{End: "z", Reverse: true}, 1, []pair{{"c", "3"}})
}

func testCallsAfterClose(t *testing.T, s storage.Store) {
	mustCommit(t, s, newPut("a", "1"))
	if err := s.Close(); err != nil {
		t.Fatalf("Close: %v", err)
	}
	_, _, getErr := s.Get("a")
	_, scanErr := collectPairs(s, fullRange, noLimit)
	for call, err := range map[string]error{
		"Get":          getErr,
		"Scan":         scanErr,
		"Commit":       s.Commit([]storage.Write{newPut("a", "2")}),
		"empty Commit": s.Commit(nil),
		"Close":        s.Close(),
	} {
		if err == nil {
			t.Errorf("%s succeeded after Close", call)
		}
	}
}
