// Package syncblob writes to a gocloud.dev bucket so that the data survives a power failure. A cloud bucket
// guarantees that, but a bucket in a local directory does not call fsync.
package syncblob

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"gocloud.dev/blob"
)

// WriteAll is [blob.Bucket.WriteAll]. For a local bucket it also syncs the file and its parent directories. Use it
// where a message is acknowledged, or an activity completes, because the write succeeded.
func WriteAll(ctx context.Context, bucket *blob.Bucket, key string, data []byte, options *blob.WriterOptions) error {
	return writeAll(ctx, bucket, key, data, options, (*os.File).Sync)
}

func writeAll(ctx context.Context, bucket *blob.Bucket, key string, data []byte, options *blob.WriterOptions, sync syncer) error {
	var root os.FileInfo
	if err := bucket.WriteAll(ctx, key, data, options); err != nil || !bucket.As(&root) {
		return err
	}
	path, err := findFilePath(ctx, bucket, key)
	if err != nil {
		return err
	}
	if err := sync.syncPath(path, os.O_WRONLY); err != nil {
		return err
	}
	// The bucket may keep attributes beside the file, and cannot read it if those are damaged.
	if err := sync.syncPath(path+".attrs", os.O_WRONLY); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return sync.syncDirectories(filepath.Dir(path), root)
}

// findFilePath opens a reader, because the bucket escapes keys and a writer exposes only its temporary file.
func findFilePath(ctx context.Context, bucket *blob.Bucket, key string) (string, error) {
	var file *os.File
	reader, err := bucket.NewReader(ctx, key, &blob.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		if !as(&file) {
			return errors.New("local bucket does not expose the file to sync")
		}
		return nil
	}})
	if err != nil {
		return "", err
	}
	return file.Name(), reader.Close()
}

type syncer func(*os.File) error

func (sync syncer) syncPath(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(sync(file), file.Close())
}

// syncDirectories syncs directory and its ancestors up to the parent of root, because any of them may be new.
func (sync syncer) syncDirectories(directory string, root os.FileInfo) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a directory
		return nil
	}
	for ; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		info, err := os.Stat(directory)
		if err := errors.Join(err, sync.syncPath(directory, os.O_RDONLY)); err != nil {
			return err
		}
		if os.SameFile(info, root) {
			break
		}
	}
	_ = sync.syncPath(filepath.Dir(directory), os.O_RDONLY) // outside the bucket, where access may be denied
	return nil
}
