package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/backup"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// layout1Backup must restore in every later release. Its blocks are a=1 with b empty, and c=3.
const layout1Backup = "Perdure backup 1, store format 1\n" +
	"\x00\x00\x00\x07\x3d\x17\xa0\x22\x01a\x011\x01b\x00\x53\xe7\xce\x14" +
	"\x00\x00\x00\x04\xfb\x5e\x5c\xc3\x01c\x013\xbd\xbe\x61\xdf" +
	"\x00\x00\x00\x00\x76\x4a\x1a\x57\x76\x4a\x1a\x57"

var discardLogger = slog.New(slog.DiscardHandler)

// newSource returns a source that sends one message for each list of alternating keys and values.
func newSource(version int32, messages ...[]string) backup.Source {
	return func(visit func(*protocol.Rows) error) error {
		for _, message := range messages {
			rows := &protocol.Rows{FormatVersion: version}
			for pair := range slices.Chunk(message, 2) {
				rows.Keys = append(rows.Keys, []byte(pair[0]))
				rows.Values = append(rows.Values, []byte(pair[1]))
			}
			if err := visit(rows); err != nil {
				return err
			}
		}
		return nil
	}
}

func writeBackup(t *testing.T, source backup.Source) string {
	t.Helper()
	var file bytes.Buffer
	_, err := backup.Write(&file, source)
	testbed.Must(t, err)
	return file.String()
}

func restoreBackup(t *testing.T, file, dir string) error {
	_, err := backup.Restore(t.Context(), strings.NewReader(file), boot.Store{Location: dir}, discardLogger)
	return err
}

func assertStoreContent(t *testing.T, dir string, expected map[string]string) {
	t.Helper()
	s, err := pebble.Open(dir, discardLogger)
	testbed.Must(t, err)
	actual := map[string]string{}
	testbed.Must(
		t,
		s.Scan(
			storage.Range{End: "\xff"},
			func(key, value []byte) bool { actual[string(key)] = string(value); return true },
		),
	)
	testbed.Must(t, s.Close())
	if !maps.Equal(actual, expected) {
		t.Errorf("the store holds %q, expected %q", actual, expected)
	}
}

func assertEntries(t *testing.T, dir string, expected ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testbed.Must(t, err)
	if !slices.EqualFunc(entries, expected, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("the directory holds %v, expected %q", entries, expected)
	}
}

func assertErrorContains(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, expected an error with %q", err, part)
	}
}

func TestLayout1RoundTrip(t *testing.T) {
	if actual := writeBackup(
		t,
		newSource(1, []string{"a", "1", "b", ""}, nil, []string{"c", "3"}, nil),
	); actual != layout1Backup {
		t.Errorf("it wrote %q", actual)
	}
	dir := filepath.Join(t.TempDir(), "new", "store")
	testbed.Must(t, restoreBackup(t, layout1Backup, dir))
	assertStoreContent(t, dir, map[string]string{"a": "1", "b": "", "c": "3"})
}

// This build writes the restored files, so a format 1 build must reject them even before the first Open.
func TestFormat1BackupRestoresAsCurrentFormat(t *testing.T) {
	directory := t.TempDir()
	testbed.Must(t, restoreBackup(t, layout1Backup, directory))
	marker, err := os.ReadFile(filepath.Join(directory, "PERDURE"))
	testbed.Must(t, err)
	if expected := fmt.Sprintf("Perdure store, format %d\n", storage.FormatVersion); string(marker) != expected {
		t.Errorf("the marker is %q, expected %q", marker, expected)
	}
}

func TestRestoreEmptyStore(t *testing.T) {
	dir := t.TempDir()
	testbed.Must(t, restoreBackup(t, writeBackup(t, newSource(1, nil)), dir))
	assertStoreContent(t, dir, nil)
}

func TestCheckRejectsEveryTruncationAndBitFlip(t *testing.T) {
	second := strings.Index(layout1Backup, "\x00\x00\x00\x04")
	bad := []string{
		layout1Backup + "\n",
		layout1Backup[:second] + layout1Backup[second+16:],
	} // the latter lacks a whole block
	for i := range len(layout1Backup) {
		bad = append(bad, layout1Backup[:i])
		for bit := range 8 {
			flipped := []byte(layout1Backup)
			flipped[i] ^= 1 << bit
			bad = append(bad, string(flipped))
		}
	}
	for _, file := range bad {
		if _, err := backup.Check(t.Context(), strings.NewReader(file)); err == nil {
			t.Errorf("%q passed", file)
		}
	}
}

func TestCheckRejectsInterruptedBackup(t *testing.T) {
	var file bytes.Buffer
	_, err := backup.Write(&file, func(visit func(*protocol.Rows) error) error {
		return errors.Join(newSource(1, []string{"a", "1"})(visit), io.ErrClosedPipe)
	})
	testbed.AssertErrorIs(t, err, io.ErrClosedPipe)
	_, err = backup.Check(t.Context(), &file)
	testbed.AssertErrorIs(t, err, backup.ErrTruncated)
}

func TestRestoreRejectsNewerVersion(t *testing.T) {
	dir := t.TempDir()
	assertErrorContains(
		t,
		restoreBackup(t, writeBackup(t, newSource(999, []string{"a", "1"})), dir),
		"store format version 999",
	)
	assertErrorContains(t, restoreBackup(t, "Perdure backup 7, store format 1\n", dir), "file layout version 7")
	assertEntries(t, dir)
}

func TestFailedRestoreLeavesDirectoryUnchanged(t *testing.T) {
	parent := t.TempDir()
	testbed.Must(t, os.Mkdir(filepath.Join(parent, "lost+found"), 0o700))
	for _, dir := range []string{parent, filepath.Join(parent, "missing")} {
		testbed.AssertErrorIs(t, restoreBackup(t, layout1Backup[:len(layout1Backup)-1], dir), backup.ErrTruncated)
		testbed.AssertErrorIs(
			t,
			restoreBackup(t, strings.Replace(layout1Backup, "c\x013", "c\x014", 1), dir),
			backup.ErrCorrupt,
		)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := backup.Restore(ctx, strings.NewReader(layout1Backup), boot.Store{Location: dir}, discardLogger)
		testbed.AssertErrorIs(t, err, context.Canceled)
		assertEntries(t, parent, "lost+found")
	}
	testbed.Must(t, restoreBackup(t, layout1Backup, parent))
}

func TestRestoreDeletesOnlyFilesOfInterruptedRestore(t *testing.T) {
	dir := t.TempDir()
	testbed.Must(t, restoreBackup(t, writeBackup(t, newSource(1, []string{"old", "1"})), dir))
	marker, notes := filepath.Join(dir, "PERDURE"), filepath.Join(dir, "notes.log")
	assertErrorContains(t, restoreBackup(t, layout1Backup, dir), "already holds a store")
	testbed.Must(t, os.WriteFile(marker, nil, 0o600))
	assertErrorContains(t, restoreBackup(t, layout1Backup, dir), "not empty")
	assertStoreContent(t, dir, map[string]string{"old": "1"})

	testbed.Must(t, os.WriteFile(marker, []byte("Perdure: restore begun.\n"), 0o600))
	testbed.Must(t, os.WriteFile(notes, nil, 0o600))
	assertErrorContains(t, restoreBackup(t, layout1Backup, dir), "notes.log")
	testbed.Must(t, os.Remove(notes))
	testbed.Must(t, restoreBackup(t, layout1Backup, dir))
	assertStoreContent(t, dir, map[string]string{"a": "1", "b": "", "c": "3"})
}
