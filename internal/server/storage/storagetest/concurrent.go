package storagetest

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// testConcurrentReads writes each commit's number to two keys. A reader must see neither a partial commit nor one older
// than the last acknowledged commit.
func testConcurrentReads(t *testing.T, s storage.Store) {
	const commits, readers = 100, 3
	var acknowledged atomic.Int64
	advance := func(n int64) {
		mustCommit(t, s, newPut("a", formatSequence(n)), newPut("z", formatSequence(n)))
		acknowledged.Store(n)
	}
	advance(0)

	var finished atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer finished.Store(true)
	for range readers {
		wg.Go(func() {
			for last := false; !last; runtime.Gosched() {
				last = finished.Load()
				if err := checkSnapshot(s, formatSequence(acknowledged.Load())); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for n := range int64(commits) {
		advance(n + 1)
		runtime.Gosched()
	}
}

func formatSequence(n int64) string { return fmt.Sprintf("%06d", n) }

func checkSnapshot(s storage.Store, oldest string) error {
	value, _, err := s.Get("z")
	if err != nil {
		return err
	}
	if string(value) < oldest {
		return fmt.Errorf("got %q after commit %s was acknowledged", value, oldest)
	}
	pairs, err := collectPairs(s, fullRange, noLimit)
	if err != nil {
		return err
	}
	if len(pairs) != 2 || pairs[0].value != pairs[1].value || pairs[0].value < oldest {
		return fmt.Errorf("scanned %q; expected two equal stamps from %s on", pairs, oldest)
	}
	return nil
}
