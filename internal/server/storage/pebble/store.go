// Package pebble implements a store in a local directory, on the Pebble database.
//
// A disk failure does not crash the host process. The call that hits the failure returns it, and a later call reopens
// the database from its durable state. Failed attempts to reopen back off exponentially, and calls during the backoff
// return the last failure.
package pebble

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var errClosed = errors.New("closed")

// Store is a store in a directory. It implements the Store interface of package storage.
type Store struct {
	name string // the path as passed to Open, for messages
	disk vfs.FS
	log  *slog.Logger

	mu        sync.RWMutex   // held for reading while db is in use
	directory *dataDirectory // nil after Close
	db        *database      // nil between a failure and the next use
	backoff   reopenBackoff
}

// Open opens the store in dir, and creates it if dir is missing or empty. It returns an error, and modifies nothing, if
// dir is locked, contains foreign files, has a newer format or lacks database files. It upgrades a store of an older
// format. A nil log means [slog.Default].
func Open(dir string, log *slog.Logger) (*Store, error) {
	return openOn(vfs.Default, dir, log)
}

// openOn is Open on the file system disk, with which tests inject faults.
func openOn(disk vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	locked, err := lockDirectory(dir)
	if err != nil {
		return nil, (&Store{name: dir}).wrapError(err)
	}
	return openLocked(disk, locked, dir, log)
}

// openLocked opens the store in locked, and releases the lock if that fails. name identifies the store in messages.
func openLocked(disk vfs.FS, locked *dataDirectory, name string, log *slog.Logger) (*Store, error) {
	if log == nil {
		log = slog.Default()
	}
	s := &Store{name: name, disk: disk, log: log.With("store", name), directory: locked}
	err := s.prepareFormat()
	if err == nil {
		err = s.ensureOpen()
	}
	if err == nil {
		err = s.directory.markCreated()
	}
	if err != nil {
		_ = s.Close() // err is the root cause
		return nil, s.wrapError(err)
	}
	return s, nil
}

// Close waits for calls in progress and releases the directory.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.directory == nil {
		return s.wrapError(errClosed)
	}
	var err error
	if s.db != nil {
		if err = s.db.flushAndClose(); err == nil {
			removeRecycledWALs(s.disk, s.directory.path)
		}
	}
	err = errors.Join(err, s.directory.release())
	s.db, s.directory = nil, nil
	return s.wrapError(err)
}

// withDatabase calls op on a healthy database, and reopens a failed one first.
func (s *Store) withDatabase(op func(*database) error) error {
	s.mu.RLock()
	if !s.isHealthy() {
		s.mu.RUnlock()
		return s.reopenAndRun(op)
	}
	defer s.mu.RUnlock()
	return s.wrapError(s.db.runGuarded(op))
}

// reopenAndRun holds the exclusive lock during op, so that a database that fails again immediately returns an error and
// does not cause an endless retry loop.
func (s *Store) reopenAndRun(op func(*database) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ensureOpenLocked(); err != nil {
		return s.wrapError(err)
	}
	return s.wrapError(s.db.runGuarded(op))
}

func (s *Store) isHealthy() bool { return s.db != nil && s.db.disk.getFailure() == nil }

func (s *Store) ensureOpen() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ensureOpenLocked()
}

func (s *Store) ensureOpenLocked() (err error) {
	if s.directory == nil {
		return errClosed
	}
	s.discardFailedLocked()
	if s.db != nil {
		return nil
	}
	start := time.Now()
	if start.Before(s.backoff.retryAt) {
		return s.backoff.cause
	}
	s.db, err = openDatabase(s.directory, newFailStopFS(walPaddingFS{FS: s.disk}, s.onFailure), s.log)
	s.backoff.recordAttempt(start, time.Now())
	if err != nil && s.backoff.cause != nil { // Open returns the error of the first attempt
		s.recordFailureLocked(err)
	}
	return err
}

// onFailure closes the database without waiting for the next call, because Pebble retries failed background jobs
// without a delay. It starts a goroutine because it is called from inside Pebble.
func (s *Store) onFailure() {
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.discardFailedLocked()
	}()
}

func (s *Store) discardFailedLocked() {
	if s.db != nil && !s.isHealthy() {
		s.db.discard()
		s.recordFailureLocked(s.db.disk.getFailure())
		s.db = nil
	}
}

func (s *Store) recordFailureLocked(cause error) {
	if first := s.backoff.recordFailure(cause, time.Now()); first {
		s.log.Error("store stopped after a failure", "error", cause)
	}
}

func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %q: %w", s.name, singleLineError{error: err})
}

// singleLineError joins the lines of an error message. Some of Pebble's errors have one line for each cause.
type singleLineError struct{ error }

func (e singleLineError) Error() string {
	return strings.ReplaceAll(strings.TrimSpace(e.error.Error()), "\n", " ")
}

func (e singleLineError) Unwrap() error { return e.error }
