package pebble

import "github.com/cockroachdb/pebble/v2/vfs"

// failStopFile is a file or directory opened for writing through a failStop.
type failStopFile struct {
	vfs.File
	fs   *failStopFS
	name string // empty unless this Pebble instance created the file
}

// newPlaceholderFile returns a substitute for a file that was never opened. Nothing is written to it.
func newPlaceholderFile() vfs.File {
	f, _ := vfs.NewMem().Create("placeholder", vfs.WriteCategoryUnspecified) // cannot fail
	return f
}

func (f *failStopFile) Write(p []byte) (int, error) {
	f.fs.tryMutation(func() error {
		f.fs.orphans.recordWrite(f.name)
		_, err := f.File.Write(p)
		return err
	})
	return len(p), nil
}

// Preallocate is only a hint, which some file systems reject.
func (f *failStopFile) Preallocate(offset, length int64) error {
	if f.fs.getFailure() == nil {
		_ = f.File.Preallocate(offset, length)
	}
	return nil
}

func (f *failStopFile) Sync() error { return f.sync(f.File.Sync) }

func (f *failStopFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *failStopFile) sync(sync func() error) error {
	f.fs.tryMutation(sync)
	return nil
}

func (f *failStopFile) SyncTo(length int64) (fullSync bool, err error) {
	f.fs.tryMutation(func() error {
		_, err := f.File.SyncTo(length)
		return err
	})
	// Reporting fullSync=false makes Pebble call Sync before it relies on the file.
	return false, nil
}

// Stat must not fail, because Pebble calls it while it rotates the WAL.
func (f *failStopFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err != nil {
		f.fs.stop(err)
		return newPlaceholderFile().Stat()
	}
	return info, nil
}

func (f *failStopFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fs.stop(err)
	}
	return nil
}
