package pebble

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// prepareFormat runs before the database is opened for writing. Afterwards the marker of
// an existing store durably names the current format, so no older build opens it again.
func (s *Store) prepareFormat() error {
	version, err := readMarker(s.directory.marker)
	s.directory.created = version > 0
	switch {
	case err != nil:
		return err
	case version == 0:
		return s.directory.prepareCreation()
	case version < storage.FormatVersion:
		return s.upgradeFormat(version)
	default:
		// The process that wrote the marker may have been killed before its sync.
		return s.directory.marker.Sync()
	}
}

// upgradeFormat overwrites the marker in place, with one write within one sector, which is atomic.
//
// A rename would be unsafe, because the marker is also the lock: a process that had
// opened the replaced file could lock it, read the previous version, and open the database too.
func (s *Store) upgradeFormat(previous int) error {
	if err := s.checkDatabase(); err != nil {
		return err
	}
	if err := writeMarker(s.directory.marker, formatMarker(storage.FormatVersion)); err != nil {
		// After a failed sync, the page cache can hold a version that no later sync writes. This makes the next Open repeat the write.
		_ = writeMarker(s.directory.marker, formatMarker(previous))
		return fmt.Errorf("upgrading from format version %d to %d: %w", previous, storage.FormatVersion, err)
	}
	s.log.Info("store format upgraded", "previous_format", previous, "format", storage.FormatVersion)
	return nil
}

// checkDatabase opens the database read-only, so that a damaged store is rejected with its format unchanged.
func (s *Store) checkDatabase() (err error) {
	if err := requireWAL(s.disk, s.directory.path); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("database is damaged: %v", cause)
		}
	}()
	disk := newFailStopFS(s.disk, func() {})
	options := newOptions()
	options.FS = disk
	options.ReadOnly = true
	options.Logger = logger{log: s.log, disk: disk}
	db, err := pebble.Open(s.directory.path, options)
	if err == nil {
		err = db.Close()
	}
	switch {
	case disk.getFailure() != nil:
		return disk.getFailure()
	case errors.Is(err, pebble.ErrDBDoesNotExist):
		return errFilesMissing
	case err != nil:
		return fmt.Errorf("%w: %w", errOpenFailed, err)
	}
	return nil
}
