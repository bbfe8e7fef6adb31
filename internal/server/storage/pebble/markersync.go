package pebble

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// markerSyncFS syncs the directory before one of Pebble's marker files is created or removed. Pebble creates a
// manifest, creates the marker that references it, removes the old marker, and only then syncs. A power loss may
// persist any subset of those changes, and a later one without an earlier one leaves a store that cannot be opened.
type markerSyncFS struct{ vfs.FS }

func (fs markerSyncFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.syncIfMarker(name); err != nil {
		return nil, err
	}
	return fs.FS.Create(name, category)
}

func (fs markerSyncFS) Remove(name string) error {
	if err := fs.syncIfMarker(name); err != nil {
		return err
	}
	return fs.FS.Remove(name)
}

func (fs markerSyncFS) syncIfMarker(name string) error {
	if !strings.HasPrefix(fs.PathBase(name), "marker.") {
		return nil
	}
	return syncDirectoryOn(fs.FS, fs.PathDir(name))
}

func syncDirectoryOn(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
