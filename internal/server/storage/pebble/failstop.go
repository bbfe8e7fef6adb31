package pebble

import (
	"io"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// failStopFS is a file system that treats the first failed write as a power loss. After it, every mutation reports
// success and does nothing, so the directory stays in a state that Pebble can recover from, and Pebble can still be
// closed. A caller that needs a write to be durable must check getFailure afterwards.
//
// Returning the errors to Pebble does not work. For the WAL and the manifest Pebble panics, in one case with a mutex
// unlocked, which is a fatal error that recover cannot catch. For SSTables it retries indefinitely, while commits and
// even Open block.
type failStopFS struct {
	vfs.FS
	cause     atomic.Pointer[error]
	onFailure func()
	orphans   orphanFiles
}

func newFailStopFS(disk vfs.FS, onFailure func()) *failStopFS {
	return &failStopFS{FS: disk, onFailure: onFailure}
}

// getFailure returns the error that stopped the file system, if any.
func (fs *failStopFS) getFailure() error {
	if cause := fs.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (fs *failStopFS) stop(cause error) {
	if fs.cause.CompareAndSwap(nil, &cause) {
		fs.onFailure()
	}
}

// tryMutation calls mutate unless the file system has stopped, and stops it if mutate fails. It reports whether mutate
// succeeded.
func (fs *failStopFS) tryMutation(mutate func() error) bool {
	if fs.getFailure() != nil {
		return false
	}
	err := mutate()
	if err != nil {
		fs.stop(err)
	}
	return err == nil
}

func (fs *failStopFS) openForWrite(open func() (vfs.File, error)) *failStopFile {
	f := &failStopFile{fs: fs}
	opened := fs.tryMutation(func() (err error) {
		f.File, err = open()
		return err
	})
	if !opened {
		f.File = newPlaceholderFile()
	}
	return f
}

func (fs *failStopFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f := fs.openForWrite(func() (vfs.File, error) {
		fs.orphans.recordCreate(fs.PathBase(name), name)
		return fs.FS.Create(name, category)
	})
	f.name = fs.PathBase(name)
	return f, nil
}

func (fs *failStopFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.openForWrite(func() (vfs.File, error) { return fs.FS.ReuseForWrite(from, to, category) }), nil
}

func (fs *failStopFS) OpenDir(name string) (vfs.File, error) {
	return fs.openForWrite(func() (vfs.File, error) { return fs.FS.OpenDir(name) }), nil
}

func (fs *failStopFS) Rename(from, to string) error {
	fs.tryMutation(func() error { return fs.FS.Rename(from, to) })
	return nil
}

// List must not fail. Pebble calls it at the end of Open, after background jobs have started, and on an error frees
// memory that those jobs use, which crashes the process.
func (fs *failStopFS) List(dir string) ([]string, error) {
	names, err := fs.FS.List(dir)
	if err != nil {
		fs.stop(err)
		return nil, nil
	}
	return names, nil
}

// Remove returns its errors: Pebble handles them, and they cannot lose data.
func (fs *failStopFS) Remove(name string) error {
	if fs.getFailure() == nil {
		return fs.FS.Remove(name)
	}
	return nil
}

// removeOrphans removes the orphan files of a failed instance. Pebble must have stopped using them.
func (fs *failStopFS) removeOrphans() {
	if fs.getFailure() != nil {
		for _, path := range fs.orphans.takePaths() {
			_ = fs.FS.Remove(path) // after an error, the next successful Open removes it
		}
	}
}

// GetDiskUsage maps errors to vfs.ErrUnsupported, so that Pebble does not report them as background errors.
func (fs *failStopFS) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := fs.FS.GetDiskUsage(path)
	if err != nil {
		return usage, vfs.ErrUnsupported
	}
	return usage, nil
}

// Lock does nothing, because lockDirectory holds the lock. Pebble's own lock would rewrite a file on every attempt, and
// would not detect a second path to the same directory.
func (fs *failStopFS) Lock(string) (io.Closer, error) { return newPlaceholderFile(), nil }
