package syncblob

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/memblob"
)

func openLocalBucket(t *testing.T, directory string) *blob.Bucket {
	bucket, err := fileblob.OpenBucket(directory, &fileblob.Options{CreateDir: true})
	if err != nil {
		t.Fatal(err)
	}
	return bucket
}

func TestWriteAllSyncsFileAndParentDirectories(t *testing.T) {
	parent := t.TempDir()
	var synced []string
	err := writeAll(t.Context(), blob.PrefixedBucket(openLocalBucket(t, filepath.Join(parent, "root")), "a/"), "b/c", []byte("x"), nil, func(file *os.File) error {
		name, err := filepath.Rel(parent, file.Name())
		synced = append(synced, filepath.ToSlash(name))
		return errors.Join(err, file.Sync())
	})

	expected := []string{"root/a/b/c", "root/a/b/c.attrs", "root/a/b", "root/a", "root", "."}
	if runtime.GOOS == "windows" {
		expected = expected[:2]
	}
	if err != nil || !slices.Equal(synced, expected) {
		t.Errorf("synced %q (%v), expected %q", synced, err, expected)
	}
}

func TestWriteAllReportsSyncErrorOfLocalBucketOnly(t *testing.T) {
	full := errors.New("the disk is full")
	for bucket, expected := range map[*blob.Bucket]error{openLocalBucket(t, t.TempDir()): full, memblob.OpenBucket(nil): nil} {
		if err := writeAll(t.Context(), bucket, "a", []byte("x"), nil, func(*os.File) error { return full }); !errors.Is(err, expected) {
			t.Errorf("actual %v, expected %v", err, expected)
		}
	}
}
