package pebble

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/storagetest"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(holdDirectoryVariable); dir != "" {
		holdDirectoryLock(dir)
		return
	}
	goleak.VerifyTestMain(m)
}

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return mustOpen(t, t.TempDir()) })
}

func TestReopenKeepsWritesAndDeletes(t *testing.T) {
	dir := createClosedStore(t)
	s := mustOpen(t, dir)
	assertValue(t, s, "key", "value")
	must(t, s.Commit([]storage.Write{{Key: "key", Delete: true}, {Key: "no value"}}))
	must(t, s.Close())

	s = mustOpen(t, dir)
	assertValue(t, s, "no value", "")
	if _, found, err := s.Get("key"); found || err != nil {
		t.Errorf("Get of the deleted key = %v, %v", found, err)
	}
}

func TestHealthyStoreLogsNothing(t *testing.T) {
	var logged bytes.Buffer
	s, err := Open(createClosedStore(t), slog.New(slog.NewTextHandler(&logged, nil)))
	must(t, err)
	must(t, putValue(s, "a", "1"))
	must(t, s.Close())
	if logged.Len() > 0 {
		t.Errorf("logged %s", &logged)
	}
}

func TestCommitRejectsOversizedBatch(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	err := s.Commit(slices.Repeat([]storage.Write{{Key: "k", Value: make([]byte, 1<<20)}}, 4<<10))
	if err == nil || !strings.Contains(err.Error(), "exceeds the limit") {
		t.Errorf("Commit = %v", err)
	}
}

func TestCorruptSSTableReturnsError(t *testing.T) {
	dir := createClosedStore(t)
	table := globFiles(t, dir, "*.sst")[0]
	content, err := os.ReadFile(table)
	must(t, err)
	content[10] ^= 0xff // in the first data block
	must(t, os.WriteFile(table, content, 0o600))

	s, err := Open(dir, discardLogger)
	if err != nil {
		return // a background job detected the corruption first
	}
	defer s.Close()
	if value, found, err := s.Get("key"); err == nil {
		t.Errorf("Get = %q, %v without an error", value, found)
	}
	if err := s.Scan(storage.Range{End: "z"}, func(_, _ []byte) bool { return true }); err == nil {
		t.Error("Scan gave no error")
	}
}

func TestFatalErrorInPebbleFailsOnlyTheCall(t *testing.T) {
	s := mustOpen(t, createClosedStore(t))
	err := s.withDatabase(func(db *database) error {
		logger{log: discardLogger, disk: db.disk}.Fatalf("broken %s", "invariant")
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "broken invariant") {
		t.Errorf("call returned %v", err)
	}
	assertValue(t, s, "key", "value")
}
