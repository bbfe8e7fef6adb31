package pebble

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// databaseFile matches the names that Pebble gives its files. A restore deletes no others.
var databaseFile = regexp.MustCompile(
	`^(\d+\.(log|sst|blob)|(MANIFEST|OPTIONS)-\d+|LOCK|marker\.[a-z-]+\.\d+\..+|temporary\.\d+\.dbtmp)$`,
)

// Restore creates a store of the current format from the writes that load commits. dir must be missing, empty, or left
// by an interrupted restore.
//
// It writes in place, because a mount point cannot be renamed. Until load has returned nil and the data is durable, the
// marker makes [Open] reject dir. After an error, dir is missing or empty again.
func Restore(dir string, log *slog.Logger, load func(commit func([]storage.Write) error) error) error {
	s := &Store{name: dir, disk: vfs.Default, log: log}
	_, statErr := os.Lstat(dir)
	f, err := lockDirectory(dir)
	if err != nil {
		return s.wrapError(err)
	}
	if err := f.requireUnused(); err != nil {
		return s.wrapError(errors.Join(err, f.release()))
	}
	s.directory = f
	if err = s.wrapError(f.beginRestore()); err == nil {
		err = load(s.Commit)
	}
	if closeErr := s.closeDatabase(); err == nil {
		err = s.wrapError(closeErr)
	}
	if err == nil {
		if err = s.wrapError(writeMarker(f.marker, formatMarker(storage.FormatVersion))); err == nil {
			return s.wrapError(f.release())
		}
	}
	return errors.Join(err, s.wrapError(f.abortRestore(errors.Is(statErr, fs.ErrNotExist))))
}

// closeDatabase leaves a complete database even if nothing was committed, and keeps the directory locked.
func (s *Store) closeDatabase() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ensureOpenLocked(); err != nil {
		return err
	}
	db := s.db
	s.db = nil
	return db.flushAndClose()
}

func (f *dataDirectory) requireUnused() error {
	version, err := readMarker(f.marker)
	unfinished := errors.Is(err, errUnfinishedRestore)
	if version > 0 {
		return errors.New("already holds a store; restore into a missing or empty directory")
	}
	if err != nil && !unfinished {
		return err
	}
	entries, err := os.ReadDir(f.path)
	for _, e := range entries {
		isFromRestore := unfinished && databaseFile.MatchString(e.Name())
		if !isFromRestore && e.Name() != markerName && !slices.Contains(ignoredEntries, e.Name()) {
			return fmt.Errorf("directory is not empty: it contains %q", e.Name())
		}
	}
	return err
}

func (f *dataDirectory) beginRestore() error {
	if err := writeMarker(f.marker, restoringMarker); err != nil {
		return err
	}
	if err := f.removeDatabase(); err != nil {
		return err
	}
	return f.prepareCreation()
}

func (f *dataDirectory) removeDatabase() error {
	entries, err := os.ReadDir(f.path)
	for _, e := range entries {
		if databaseFile.MatchString(e.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(f.path, e.Name())))
		}
	}
	return errors.Join(err, SyncDirectory(f.path))
}

// abortRestore removes the marker last, so that a crash during it leaves a directory marked as an unfinished restore.
func (f *dataDirectory) abortRestore(removeDirectory bool) error {
	if err := f.removeDatabase(); err != nil {
		return errors.Join(err, f.release())
	}
	removed := os.Remove(f.lockFile.Name()) == nil
	err := f.release()
	if !removed { // Windows cannot remove an open file
		err = errors.Join(err, os.Remove(f.lockFile.Name()))
	}
	if removeDirectory && err == nil {
		return os.Remove(f.path)
	}
	return err
}
