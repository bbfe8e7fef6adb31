package pebble

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var (
	errInUse        = errors.New("directory is in use by another Perdure engine")
	errNotDirectory = errors.New("is a file, not a directory")
	errForeignFiles = errors.New("directory is not empty and not a Perdure store")
)

// ignoredEntries are the names that file systems and tools create in an otherwise empty directory.
var ignoredEntries = []string{"lost+found", ".DS_Store", ".gitkeep"}

// dataDirectory is a store's directory, locked by this process.
//
// The marker is the first file created and also the lock file, so it is never replaced. It stays empty until the
// database is complete. A crash therefore leaves an empty directory, a partial creation that the next Open completes,
// or a complete store.
type dataDirectory struct {
	path     string // absolute, because the process may change its working directory before a reopen
	lockFile *os.File
	marker   markerFile // lockFile, except in tests
	created  bool       // the database was complete, so its files must exist
}

func lockDirectory(dir string) (*dataDirectory, error) {
	if dir == "" {
		return nil, errors.New("directory path is empty")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := createDirectory(path); err != nil {
		return nil, err
	}
	if err := rejectForeignFiles(path); err != nil {
		return nil, err
	}
	marker, err := os.OpenFile(filepath.Join(path, markerName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockFile(marker); err != nil {
		return nil, errors.Join(err, marker.Close())
	}
	return &dataDirectory{path: path, lockFile: marker, marker: marker}, nil
}

// prepareCreation must be called before the first file of a new database is created.
func (f *dataDirectory) prepareCreation() error {
	// A mounted volume may have another owner and still be usable, so the error is ignored.
	_ = os.Chmod(f.path, 0o700)
	// The marker must be durable before any database file, or the next Open would reject those files as foreign.
	return SyncDirectory(f.path)
}

func (f *dataDirectory) markCreated() error {
	if f.created {
		return nil
	}
	f.created = true
	return writeMarker(f.marker, formatMarker(storage.FormatVersion))
}

func (f *dataDirectory) release() error {
	// Close alone does not release the lock while a child process, between fork and exec, shares the descriptor.
	return errors.Join(unlockFile(f.lockFile), f.lockFile.Close())
}

// createDirectory is os.MkdirAll with an fsync of the parent of each new directory.
func createDirectory(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return errNotDirectory
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := createDirectory(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDirectory(parent)
}

// SyncDirectory makes the entries of the directory at path durable.
func SyncDirectory(path string) error { return syncDirectoryOn(vfs.Default, path) }

func rejectForeignFiles(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	// Check for the marker after listing. Otherwise the files of a process that is creating the store concurrently
	// could be mistaken for foreign files.
	if _, err := os.Lstat(filepath.Join(path, markerName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if !slices.Contains(ignoredEntries, e.Name()) {
			return fmt.Errorf("%w: it contains %q", errForeignFiles, e.Name())
		}
	}
	return nil
}
