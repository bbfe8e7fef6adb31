package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
)

// Save atomically creates the file at path, readable only by its owner. The file appears after write has returned nil
// and the content is synced. If path exists and replace is false, the error is [fs.ErrExist].
func Save(path string, replace bool, write func(io.Writer) error) error {
	if err := checkDestination(path, replace); err != nil {
		return err
	}
	directory := filepath.Dir(path)
	partial, err := os.CreateTemp(directory, "perdure-backup-*.partial")
	if cause, ok := errors.AsType[*fs.PathError](err); ok { // omit the temporary file's name
		err = fmt.Errorf("cannot make a file in %q: %w", directory, cause.Err)
	}
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err = write(partial); err == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if err := publishFile(partial.Name(), path, replace); err != nil {
		return err
	}
	return pebble.SyncDirectory(directory)
}

func checkDestination(path string, replace bool) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is a directory, a link or a device; specify a regular file", path)
	case !replace:
		return fmt.Errorf("%q: %w", path, fs.ErrExist)
	}
	return nil
}

// publishFile prefers a hard link, which unlike a rename fails if path was created in the meantime. It falls back to a
// rename, because some file systems have no hard links.
func publishFile(partial, path string, replace bool) error {
	if !replace && os.Link(partial, path) == nil {
		return nil
	}
	if err := checkDestination(path, replace); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
