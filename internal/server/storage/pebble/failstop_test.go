package pebble

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var (
	errDiskFull = errors.New("disk is full")

	createOps = []errorfs.OpKind{errorfs.OpCreate, errorfs.OpReuseForWrite}
	writeOps  = []errorfs.OpKind{errorfs.OpFileWrite}
	syncOps   = []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData}

	// Three such values exceed the first memtable, which rotates the WAL.
	largeValue = strings.Repeat("x", 100<<10)
)

func newFaultyFS(fails func(errorfs.Op) bool) vfs.FS {
	return errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fails(op) {
			return errDiskFull
		}
		return nil
	}))
}

func flushStore(s *Store) error {
	return s.withDatabase(func(db *database) error { return db.Flush() })
}

// runWorkload commits and flushes until the first error, and returns the acknowledged keys.
func runWorkload(s *Store, prefix string) (keys []string, err error) {
	for i := range 6 {
		key := fmt.Sprint(prefix, i)
		if err := putValue(s, key, largeValue); err != nil {
			return keys, err
		}
		keys = append(keys, key)
		if i >= 3 {
			if err := flushStore(s); err != nil {
				return keys, err
			}
		}
	}
	return keys, nil
}

func TestStoreReopensAfterDiskRecovers(t *testing.T) {
	for _, test := range []struct {
		name, files string
		kinds       []errorfs.OpKind
	}{
		{"log create", "*.log", createOps},
		{"log write", "*.log", writeOps},
		{"log sync", "*.log", syncOps},
		{"table create", "*.sst", createOps},
		{"table write", "*.sst", writeOps},
		{"table sync", "*.sst", syncOps},
		{"manifest write", "MANIFEST-*", writeOps},
		{"manifest sync", "MANIFEST-*", syncOps},
		{"directory sync", "data", syncOps},
	} {
		t.Run(test.name, func(t *testing.T) {
			var broken atomic.Bool
			dir := filepath.Join(t.TempDir(), "data")
			s, err := openOn(newFaultyFS(func(op errorfs.Op) bool {
				named, _ := filepath.Match(test.files, filepath.Base(op.Path))
				return broken.Load() && named && slices.Contains(test.kinds, op.Kind)
			}), dir, discardLogger)
			must(t, err)
			defer s.Close()
			must(t, putValue(s, "early", largeValue))

			broken.Store(true)
			keys, err := runWorkload(s, "during")
			if !errors.Is(err, errDiskFull) {
				t.Fatalf("work on a broken disk returned %v", err)
			}
			if _, err := Open(dir, discardLogger); !errors.Is(err, errInUse) {
				t.Fatalf("Open beside the failed store returned %v", err)
			}

			broken.Store(false)
			skipBackoff(s)
			later, err := runWorkload(s, "later")
			must(t, err)
			must(t, s.Close())
			s = mustOpen(t, dir)
			for _, key := range slices.Concat(keys, later, []string{"early"}) {
				assertValue(t, s, key, largeValue)
			}
		})
	}
}

func TestFullDiskHidesFailedCommitAndLeaksNoFiles(t *testing.T) {
	var full atomic.Bool
	dir := t.TempDir()
	s, err := openOn(newFaultyFS(func(op errorfs.Op) bool {
		return full.Load() && op.Kind == errorfs.OpFileWrite
	}), dir, discardLogger)
	must(t, err)
	defer s.Close()
	must(t, putValue(s, "key", "durable"))
	files := globFiles(t, dir, "*")

	full.Store(true)
	for range 3 {
		skipBackoff(s)
		if err := putValue(s, "key", "lost"); !errors.Is(err, errDiskFull) {
			t.Fatalf("Commit = %v", err)
		}
		if value, _, err := s.Get("key"); !errors.Is(err, errDiskFull) {
			t.Fatalf("Get = %q, %v", value, err)
		}
	}
	if after := globFiles(t, dir, "*"); !slices.Equal(files, after) {
		t.Errorf("files were %v and are %v", files, after)
	}

	full.Store(false)
	skipBackoff(s)
	assertValue(t, s, "key", "durable")
}

func TestCommitFailsUnlessSynced(t *testing.T) {
	var broken atomic.Bool
	s, err := openOn(newFaultyFS(func(op errorfs.Op) bool {
		return broken.Load() && slices.Contains(syncOps, op.Kind)
	}), t.TempDir(), discardLogger)
	must(t, err)
	defer s.Close()
	broken.Store(true)
	if err := putValue(s, "key", "value"); !errors.Is(err, errDiskFull) {
		t.Errorf("Commit = %v", err)
	}
}

// An error would end the process, but only if it won a race with Pebble's background work.
func TestFailStopFSHidesListError(t *testing.T) {
	disk := newFailStopFS(newFaultyFS(func(errorfs.Op) bool { return true }), func() {})
	if _, err := disk.List(t.TempDir()); err != nil || !errors.Is(disk.getFailure(), errDiskFull) {
		t.Errorf("List = %v, and the failure is %v", err, disk.getFailure())
	}
}

// Iteration n fails every write after the first n, while a store is created, used, closed, reopened and used again.
func TestAcknowledgedCommitsSurviveFailureAtEveryWrite(t *testing.T) {
	for allowedOps := int64(0); ; allowedOps++ {
		var changes atomic.Int64
		disk := newFaultyFS(func(op errorfs.Op) bool {
			// Remove still succeeds, as on a full disk, so that the test detects the removal of a needed file.
			return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpRemove &&
				changes.Add(1) > allowedOps
		})
		dir := filepath.Join(t.TempDir(), fmt.Sprint("dies-after-", allowedOps))
		acknowledged := append(openAndRunWorkload(t, disk, dir, "first"), openAndRunWorkload(t, disk, dir, "second")...)

		s := mustOpen(t, dir)
		for _, key := range acknowledged {
			assertValue(t, s, key, largeValue)
		}
		must(t, s.Close())
		must(t, os.RemoveAll(dir)) // each WAL preallocates megabytes
		if changes.Load() <= allowedOps {
			return
		}
	}
}

func openAndRunWorkload(t *testing.T, disk vfs.FS, dir, prefix string) (acknowledged []string) {
	t.Helper()
	s, err := openOn(disk, dir, discardLogger)
	if err == nil {
		acknowledged, err = runWorkload(s, prefix)
		err = errors.Join(err, s.Close())
	}
	if err != nil && !errors.Is(err, errDiskFull) {
		t.Fatalf("error hides the cause: %v", err)
	}
	return acknowledged
}
