package pebble

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// database is one Pebble instance, from Open until Close or the first failure.
type database struct {
	*pebble.DB
	journal  journal
	disk     *failStopFS
	panicked atomic.Bool
}

var errOpenFailed = errors.New("cannot open the database")

// closeTimeoutAfterPanic bounds Close, which never returns if a panic has left one of Pebble's mutexes locked.
const closeTimeoutAfterPanic = 5 * time.Second

func openDatabase(f *dataDirectory, disk *failStopFS, log *slog.Logger) (_ *database, err error) {
	if f.created {
		if err := requireWAL(disk.FS, f.path); err != nil {
			return nil, err
		}
	}
	defer func() {
		// Pebble's recovery panics on corrupt input, and releases its resources first.
		if r := recover(); r != nil {
			err = fmt.Errorf("database is damaged: %v", r)
		}
		if err != nil {
			err = cmp.Or(disk.getFailure(), err) // err may only report files that were never written
			disk.removeOrphans()
		}
	}()

	retention := &walRetentionFS{FS: markerSyncFS{FS: disk}}
	opts := newOptions()
	opts.FS = retention
	opts.ErrorIfNotExists = f.created
	opts.Logger = logger{log: log, disk: disk}
	opts.EventListener = newEventListener(log, disk)

	db, err := pebble.Open(f.path, opts)
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, errFilesMissing
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errOpenFailed, err)
	}
	if err := disk.getFailure(); err != nil {
		_ = db.Close() // can only repeat the recorded failure
		return nil, err
	}
	disk.orphans.recordOpen()
	retention.removeDeferred()
	opened := &database{DB: db, journal: journal{db: db}, disk: disk}
	if err := opened.runGuarded(func(db *database) error { return db.journal.replayRecords() }); err != nil {
		opened.discard()
		return nil, fmt.Errorf("cannot apply the journal: %w", err)
	}
	return opened, nil
}

// runGuarded calls op, and converts a panic in Pebble into a failure of the database. A failure during op overrides its
// result: a commit may have been discarded, and a read may have seen that commit.
func (db *database) runGuarded(op func(*database) error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case visitorPanic:
			panic(r.value)
		default:
			db.panicked.Store(true)
			db.disk.stop(fmt.Errorf("pebble panicked: %v", r))
		}
		err = cmp.Or(db.disk.getFailure(), err)
	}()
	return op(db)
}

// visitorPanic wraps a panic in a scan's visit function, which runGuarded propagates to the caller.
type visitorPanic struct{ value any }

// discard closes a database that has failed.
func (db *database) discard() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = db.runGuarded((*database).Close) // can only repeat the recorded failure
	}()
	var timeout <-chan time.Time
	if db.panicked.Load() {
		timeout = time.After(closeTimeoutAfterPanic)
	}
	select {
	case <-closed:
	case <-timeout:
	}
	db.disk.removeOrphans()
}

// flushAndClose flushes the memtables first, so that the next Open has no WAL to replay. If the disk fails during the
// flush, the WAL remains and no data is lost.
func (db *database) flushAndClose() error {
	if err := db.runGuarded(
		func(db *database) error { return cmp.Or(db.journal.checkpointAll(), db.Flush()) },
	); err != nil {
		db.discard()
		return err
	}
	return db.runGuarded((*database).Close)
}
