package backup_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage/backup"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func newWriteFunc(text string, finalErr error) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return errors.Join(err, finalErr)
	}
}

func assertOnlyFile(t *testing.T, path, content string) {
	t.Helper()
	if actual, err := os.ReadFile(path); string(actual) != content {
		t.Errorf("the file holds %q (%v), expected %q", actual, err, content)
	}
	assertEntries(t, filepath.Dir(path), filepath.Base(path))
}

func TestSaveIsPrivateAndAtomic(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	testbed.Must(t, backup.Save(path, false, newWriteFunc("first", nil)))
	info, err := os.Stat(path)
	testbed.Must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
	testbed.AssertErrorIs(t, backup.Save(path, false, newWriteFunc("second", nil)), fs.ErrExist)
	testbed.AssertErrorIs(t, backup.Save(path, true, newWriteFunc("half", io.ErrClosedPipe)), io.ErrClosedPipe)
	assertOnlyFile(t, path, "first")
	testbed.Must(t, backup.Save(path, true, newWriteFunc("third", nil)))
	assertOnlyFile(t, path, "third")
}

func TestSaveKeepsConcurrentlyCreatedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	err := backup.Save(path, false, func(io.Writer) error { return os.WriteFile(path, []byte("theirs"), 0o600) })
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	assertOnlyFile(t, path, "theirs")
}
