package pebble

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var discardLogger = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, discardLogger)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() }) // unless the test has closed it
	return s
}

func putValue(s *Store, key, value string) error {
	return s.Commit([]storage.Write{{Key: key, Value: []byte(value)}})
}

// skipBackoff lets the next call reopen a failed store immediately.
func skipBackoff(s *Store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discardFailedLocked()
	s.backoff.retryAt = time.Time{}
}

func assertValue(t *testing.T, s *Store, key, expected string) {
	t.Helper()
	if actual, found, err := s.Get(key); err != nil || !found || string(actual) != expected {
		t.Fatalf("Get(%q) = %.20q, %v, %v; expected %.20q", key, actual, found, err, expected)
	}
}

// createClosedStore returns the directory of a store that holds one key, in one table.
func createClosedStore(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	s := mustOpen(t, dir)
	must(t, putValue(s, "key", "value"))
	must(t, s.Close())
	return dir
}

func globFiles(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return paths
}

// snapshotFiles returns the mode, modification time and checksum of every file under root.
func snapshotFiles(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		files[path] = fmt.Sprint(info.Mode(), info.ModTime(), crc32.ChecksumIEEE(content))
		return err
	}))
	return files
}

// assertOpenFails opens path, which resolves to root or a file in it. It asserts a one-line error that matches target
// and contains path and each of values, and that root is unchanged.
func assertOpenFails(t *testing.T, root, path string, target error, values ...string) {
	t.Helper()
	before := snapshotFiles(t, root)
	s, err := Open(path, discardLogger)
	if err == nil {
		_ = s.Close()
		t.Fatal("Open succeeded")
	}
	if !errors.Is(err, target) {
		t.Errorf("Open returned %v, expected %v", err, target)
	}
	for _, expected := range append(values, fmt.Sprintf("%q", path)) {
		if !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error is %q; expected one line with %s", err, expected)
		}
	}
	if after := snapshotFiles(t, root); !maps.Equal(before, after) {
		t.Errorf("directory changed\nbefore: %v\nafter:  %v", before, after)
	}
}
