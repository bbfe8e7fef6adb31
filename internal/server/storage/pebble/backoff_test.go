package pebble

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

func TestBackoffGrowsWithFailuresAndAttemptDuration(t *testing.T) {
	var o reopenBackoff
	now := time.Now()
	computeDelay := func(attemptDuration, uptime time.Duration) time.Duration {
		o.recordAttempt(now, now.Add(attemptDuration))
		now = now.Add(attemptDuration + uptime)
		o.recordFailure(errDiskFull, now)
		return o.retryAt.Sub(now)
	}
	for i, expected := range []time.Duration{0, 100, 200, 400, 800, 1600, 3200, 5000, 5000} {
		if actual := computeDelay(0, time.Second); actual != expected*time.Millisecond {
			t.Errorf("pause %d is %v", i, actual)
		}
	}
	if actual := computeDelay(3*time.Second, 0); actual != 12*time.Second {
		t.Errorf("the pause after a costly attempt is %v", actual)
	}
	if actual := computeDelay(0, time.Hour); actual != 0 {
		t.Errorf("the pause after an hour of health is %v", actual)
	}
}

func TestOutageIsLoggedOnceAndBackoffDoesNoIO(t *testing.T) {
	var full atomic.Bool
	var opCount atomic.Int64
	var logged bytes.Buffer
	s, err := openOn(newFaultyFS(func(op errorfs.Op) bool {
		opCount.Add(1)
		return full.Load() && op.Kind == errorfs.OpFileWrite
	}), t.TempDir(), slog.New(slog.NewTextHandler(&logged, nil)))
	must(t, err)
	must(t, putValue(s, "key", "for recovery to write"))
	full.Store(true)
	for range 5 {
		skipBackoff(s)
		_ = putValue(s, "key", "value")
	}
	s.mu.Lock()
	s.backoff.retryAt = s.backoff.retryAt.Add(time.Hour)
	s.mu.Unlock()

	before := opCount.Load()
	if err := putValue(s, "key", "value"); !errors.Is(err, errDiskFull) || opCount.Load() != before {
		t.Errorf("Commit = %v, after %d uses of the disk", err, opCount.Load()-before)
	}
	must(t, s.Close())
	if strings.Count(logged.String(), "\n") != 1 || !strings.Contains(logged.String(), errDiskFull.Error()) {
		t.Errorf("logged:\n%s", &logged)
	}
}

// Recovery writes an SSTable for each key prefix, a manifest, a WAL and an options file. The disk becomes full at each
// of those writes in turn.
func TestFailedReopenLeaksNoFiles(t *testing.T) {
	randomValue := make([]byte, 8<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(randomValue)
	for allowedWrites := int64(0); ; allowedWrites++ {
		var left atomic.Int64
		left.Store(1 << 30)
		dir := t.TempDir()
		s, err := openOn(newFaultyFS(func(op errorfs.Op) bool {
			return op.Kind == errorfs.OpFileWrite && left.Add(-1) < 0
		}), dir, discardLogger)
		must(t, err)
		must(
			t,
			s.Commit(
				[]storage.Write{
					{Key: "a", Value: randomValue},
					{Key: "b", Value: randomValue},
					{Key: "c", Value: randomValue},
				},
			),
		)
		attempt := func(allowedWrites int64) error {
			skipBackoff(s)
			left.Store(allowedWrites)
			_, _, err := s.Get("a")
			return err
		}
		left.Store(0)
		_ = putValue(s, "d", "rejected")

		succeeded := attempt(allowedWrites) == nil
		files := globFiles(t, dir, "*") // a first attempt may get far enough to keep its tables
		for i := 0; i < 2 && !succeeded; i++ {
			succeeded = attempt(allowedWrites) == nil
			if after := globFiles(t, dir, "*"); !succeeded && !slices.Equal(files, after) {
				t.Errorf("with space for %d writes, files were %v and are %v", allowedWrites, files, after)
			}
		}
		must(t, attempt(1<<30))
		assertValue(t, s, "c", string(randomValue))
		must(t, s.Close())
		if succeeded {
			return
		}
	}
}

// Reads fail too, and recovery has a log to replay, which starts Pebble's background work.
func TestDiskFailureDuringRecoveryDoesNotCrash(t *testing.T) {
	for allowedOps, survived := int64(0), false; !survived; allowedOps++ {
		var left atomic.Int64
		left.Store(1 << 30)
		s, err := openOn(newFaultyFS(func(errorfs.Op) bool { return left.Add(-1) < 0 }), t.TempDir(), discardLogger)
		must(t, err)
		must(t, putValue(s, "key", "value"))
		left.Store(0)
		_ = putValue(s, "other", "rejected")

		skipBackoff(s)
		left.Store(allowedOps)
		_, _, err = s.Get("key")
		if survived = err == nil; !survived && !errors.Is(err, errDiskFull) {
			t.Errorf("after %d operations the error hides the cause: %v", allowedOps, err)
		}
		_ = s.Close() // on a dead disk

		s = mustOpen(t, s.name)
		assertValue(t, s, "key", "value")
		must(t, s.Close())
	}
}

func TestPanicInPebbleFailsOnlyTheCall(t *testing.T) {
	s := mustOpen(t, createClosedStore(t))
	err := s.withDatabase(func(db *database) error {
		batch := db.NewBatch()
		return errors.Join(batch.Set([]byte("k"), nil, nil), batch.Commit(pebble.Sync), batch.Commit(pebble.Sync))
	})
	if err == nil || !strings.Contains(err.Error(), "pebble: batch already") {
		t.Errorf("call returned %v", err)
	}
	assertValue(t, s, "key", "value")
}

func TestScanPropagatesVisitorPanic(t *testing.T) {
	s := mustOpen(t, createClosedStore(t))
	defer func() {
		if r := recover(); r != "mine" || !s.isHealthy() {
			t.Errorf("recovered %v, and the store works: %v", r, s.isHealthy())
		}
	}()
	_ = s.Scan(storage.Range{End: "z"}, func(_, _ []byte) bool { panic("mine") })
}
