package pebble

import "github.com/cockroachdb/pebble/v2/vfs"

// walPaddingFS writes zeros ahead of the end of each WAL. A sync that extends a file must also write the file system's
// journal, which nearly doubles its latency. Pebble treats the zeros like the stale tail of a recycled WAL.
type walPaddingFS struct{ vfs.FS }

var padding [256 << 10]byte

func (fs walPaddingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || !isWAL(name) {
		return f, err
	}
	return &paddedWAL{File: f}, nil
}

func (fs walPaddingFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.ReuseForWrite(from, to, category)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return f, nil //nolint:nilerr // the WAL works without padding
	}
	return &paddedWAL{File: f, size: info.Size()}, nil
}

type paddedWAL struct {
	vfs.File
	written, size   int64
	smallWriteCount int // padding starts after enough of these, so that a rarely used store stays small
}

func (f *paddedWAL) Write(p []byte) (int, error) {
	const maxSmallWriteBytes, minSmallWrites = len(padding) / 8, 64
	n, err := f.File.Write(p)
	f.written += int64(n)
	if err != nil || f.written <= f.size {
		return n, err
	}
	f.size = f.written
	if n > maxSmallWriteBytes {
		f.smallWriteCount = 0
		return n, nil
	}
	f.smallWriteCount++
	if f.smallWriteCount >= minSmallWrites {
		padded, _ := f.WriteAt(padding[:], f.written) // on a full disk, a later WAL write reports the error
		f.size += int64(padded)
	}
	return n, nil
}
