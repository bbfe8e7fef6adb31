package pebble

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// simulateCrash discards the writes that have not reached the files, such as the last checkpoint.
func simulateCrash(s *Store) {
	_ = s.withDatabase(func(db *database) error {
		db.disk.stop(errors.New("crash"))
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discardFailedLocked()
	s.backoff = reopenBackoff{}
}

func assertRows(t *testing.T, s *Store, r storage.Range, model map[string]string) {
	t.Helper()
	actual, expected := map[string]string{}, maps.Clone(model)
	maps.DeleteFunc(expected, func(key, _ string) bool { return !r.Contains(key) })
	must(t, s.Scan(r, func(key, value []byte) bool {
		actual[string(key)] = string(value)
		return true
	}))
	if !maps.Equal(actual, expected) {
		t.Fatalf("from %q to %q the store has %.8q, expected %.8q", r.Start, r.End, actual, expected)
	}
}

func TestJournalMatchesModelAcrossCheckpointsAndCrashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s, model := mustOpen(t, t.TempDir()), map[string]string{}
	anyKey := func() string { return fmt.Sprintf("%c%d", 'a'+random.IntN(4), random.IntN(12)) }
	for step := range 3000 {
		// The first third has neither crashes nor large commits, so that the journal fills up.
		injectsEvents, size := step >= 1000, 800
		if injectsEvents && random.IntN(40) == 0 {
			size = 8000
		}
		var writes []storage.Write
		for key := range map[string]bool{anyKey(): true, anyKey(): true, anyKey(): true} {
			_, exists := model[key]
			w := storage.Write{Key: key, Delete: exists && step%3 == 0, New: !exists}
			delete(model, key)
			if !w.Delete {
				model[key] = fmt.Sprint(step, strings.Repeat(" ", size))
				w.Value = []byte(model[key])
			}
			writes = append(writes, w)
		}
		must(t, s.Commit(writes))

		if injectsEvents && random.IntN(60) == 0 {
			simulateCrash(s)
		}
		if random.IntN(10) == 0 {
			assertRows(t, s, storage.Range{Start: anyKey(), End: anyKey()}, model)
		}
		key := anyKey()
		value, found, err := s.Get(key)
		if expected, exists := model[key]; err != nil || found != exists || string(value) != expected {
			t.Fatalf("at step %d, Get(%q) = %.8q, %v, %v; expected %.8q", step, key, value, found, err, expected)
		}
	}
	assertRows(t, s, storage.Range{End: strings.Repeat("\xff", 9)}, model)
}

func TestJournalKeysAreHiddenAndReserved(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	must(t, putValue(s, "key", "value"))
	assertRows(t, s, storage.Range{Start: "\xff", End: strings.Repeat("\xff", 9)}, nil)
	if err := putValue(s, string(encodeJournalKey(0)), "x"); err == nil || !strings.Contains(err.Error(), "journal") {
		t.Errorf("Commit = %v", err)
	}
}

func TestCloseRemovesRecycledWALs(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	for i := range 3 {
		must(t, putValue(s, fmt.Sprint(i), "value"))
		must(t, s.withDatabase((*database).Flush))
	}
	must(t, s.Close())
	if logs := globFiles(t, dir, "*.log"); len(logs) != 1 {
		t.Errorf("the directory holds %q", logs)
	}
	assertValue(t, mustOpen(t, dir), "2", "value")
}

// A store contains such records after a crash, so every later release must read them.
func TestFormat1JournalRecordIsReplayed(t *testing.T) {
	const record = "\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00" + "\x01\x03new\x05value" + "\x00\x03key"
	dir := createClosedStore(t)
	s := mustOpen(t, dir)
	must(t, s.withDatabase(func(db *database) error {
		return db.Set([]byte("\xff\xff\xff\xffjournal\x00\x00\x00\x00"), []byte(record), nil)
	}))
	simulateCrash(s)
	assertRows(t, s, storage.Range{End: "z"}, map[string]string{"new": "value"})
}
