// Package storagetest is the conformance suite that every store must pass.
package storagetest

import (
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Run checks the contract of [storage.Store]. It calls open for a new, empty
// store in each subtest, and closes that store itself.
func Run(t *testing.T, open func(*testing.T) storage.Store) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, storage.Store)
	}{
		{"SetOverwriteDelete", testSetOverwriteDelete},
		{"EmptyValues", testEmptyValues},
		{"EmptyCommit", testEmptyCommit},
		{"EmptyKeyIsRejected", testEmptyKeyIsRejected},
		{"LargeValue", testLargeValue},
		{"ValueOutlivesLaterCommits", testValueOutlivesLaterCommits},
		{"Ranges", testRanges},
		{"ScanStopsEarly", testScanStopsEarly},
		{"ConcurrentReads", testConcurrentReads},
		{"AgreesWithModel", testAgreesWithModel},
		{"CallsAfterClose", testCallsAfterClose},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := open(t)
			defer s.Close() // CallsAfterClose has closed it already, so the error is ignored
			test.run(t, s)
		})
	}
}

type pair struct{ key, value string }

func newPut(key, value string) storage.Write { return storage.Write{Key: key, Value: []byte(value)} }

func newDelete(key string) storage.Write { return storage.Write{Key: key, Delete: true} }

func mustCommit(t *testing.T, s storage.Store, writes ...storage.Write) {
	t.Helper()
	if err := s.Commit(writes); err != nil {
		t.Fatalf("Commit: %v", err)
	}
}

func assertGet(t *testing.T, s storage.Reader, key, expected string, expectedFound bool) {
	t.Helper()
	actual, found, err := s.Get(key)
	if err != nil || found != expectedFound || string(actual) != expected {
		t.Fatalf("Get(%q) = %.40q, %v, %v; expected %.40q, %v", key, actual, found, err, expected, expectedFound)
	}
}

const noLimit = -1

func collectPairs(s storage.Reader, r storage.Range, limit int) (pairs []pair, err error) {
	err = s.Scan(r, func(key, value []byte) bool {
		pairs = append(pairs, pair{string(key), string(value)})
		return len(pairs) != limit
	})
	return pairs, err
}

func assertScan(t *testing.T, s storage.Reader, r storage.Range, limit int, expected []pair) {
	t.Helper()
	actual, err := collectPairs(s, r, limit)
	if err != nil || !slices.Equal(actual, expected) {
		t.Fatalf("Scan(%#v) with limit %d = %.40q, %v; expected %.40q", r, limit, actual, err, expected)
	}
}
