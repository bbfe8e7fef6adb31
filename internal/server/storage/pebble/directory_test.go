package pebble

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

func TestCreatesPrivateStore(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "not", "there")
	empty := t.TempDir()
	must(t, os.Chmod(empty, 0o755))
	must(t, os.Mkdir(filepath.Join(empty, "lost+found"), 0o700))
	must(t, os.WriteFile(filepath.Join(empty, ".DS_Store"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(empty, ".gitkeep"), nil, 0o600))

	for _, dir := range []string{missing, empty} {
		mustOpen(t, dir)
		info, err := os.Stat(dir)
		must(t, err)
		if mode := info.Mode().Perm(); mode != 0o700 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o", dir, mode)
		}
		marker, err := os.ReadFile(filepath.Join(dir, markerName))
		must(t, err)
		if expected := fmt.Sprintf("Perdure store, format %d\n", storage.FormatVersion); string(marker) != expected {
			t.Errorf("marker is %q; expected %q", marker, expected)
		}
	}
}

func TestFinishesInterruptedCreation(t *testing.T) {
	for _, marker := range []string{"", "\x00\x00\x00"} {
		for _, dir := range []string{t.TempDir(), createClosedStore(t)} {
			must(t, os.WriteFile(filepath.Join(dir, markerName), []byte(marker), 0o600))
			must(t, mustOpen(t, dir).Close())
			removeAll(t, dir, "*.log")
			assertOpenFails(t, dir, dir, errFilesMissing) // so the store was marked as created
		}
	}
}

func TestOpenRejectsForeignFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("mine"), 0o600))
	assertOpenFails(t, dir, dir, errForeignFiles, "notes.txt")
}

func TestOpenRejectsForeignPebbleDatabase(t *testing.T) {
	dir := t.TempDir()
	db, err := pebble.Open(dir, &pebble.Options{Logger: logger{log: discardLogger}})
	must(t, err)
	must(t, db.Close())
	assertOpenFails(t, dir, dir, errForeignFiles)
}

func TestOpenRejectsRegularFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, []byte("mine"), 0o600))
	assertOpenFails(t, dir, file, errNotDirectory)
}

func TestOpenRejectsNewerFormat(t *testing.T) {
	dir := createClosedStore(t)
	must(t, os.WriteFile(filepath.Join(dir, markerName), fmt.Appendf(nil, markerFormat+"more\n", 99), 0o600))
	assertOpenFails(t, dir, dir, errNewerFormat, "version 99", fmt.Sprint("version ", storage.FormatVersion))
}

func TestOpenRejectsCorruptMarker(t *testing.T) {
	dir := createClosedStore(t)
	must(t, os.WriteFile(filepath.Join(dir, markerName), []byte("something else"), 0o600))
	assertOpenFails(t, dir, dir, errCorruptMarker)
}

// missingFileErrors maps a pattern of removed files to the error that Open must return.
var missingFileErrors = map[string]struct {
	target error
	values []string
}{
	"[^P]*":             {target: errFilesMissing}, // all but the marker
	"*.log":             {target: errFilesMissing},
	"marker.manifest.*": {target: errFilesMissing},
	"marker.format*":    {target: errOpenFailed},
	"MANIFEST-*":        {target: errOpenFailed, values: []string{"MANIFEST"}},
	"*.sst":             {target: errOpenFailed},
}

func TestOpenRejectsMissingFiles(t *testing.T) {
	for pattern, expected := range missingFileErrors {
		t.Run(pattern, func(t *testing.T) {
			dir := createClosedStore(t)
			removeAll(t, dir, pattern)
			assertOpenFails(t, dir, dir, expected.target, expected.values...)
		})
	}
}

func removeAll(t *testing.T, dir, pattern string) {
	t.Helper()
	for _, path := range globFiles(t, dir, pattern) {
		must(t, os.Remove(path))
	}
}
