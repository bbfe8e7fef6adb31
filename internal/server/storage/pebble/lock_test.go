package pebble

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const holdDirectoryVariable = "PERDURE_TEST_HOLD_FOLDER"

// holdDirectoryLock is the child process. It commits a key, prints the error and waits to be killed.
func holdDirectoryLock(dir string) {
	s, err := Open(dir, discardLogger)
	if err == nil {
		err = putValue(s, "child", "was here")
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = s.Close()
}

func TestOpenRejectsDirectoryLockedByOtherProcess(t *testing.T) {
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), holdDirectoryVariable+"="+dir)
	_, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("child printed %q", line)
	}

	assertOpenFails(t, dir, dir, errInUse)

	must(t, child.Process.Kill())
	_ = child.Wait() // reports the kill
	assertValue(t, mustOpen(t, dir), "child", "was here")
}

func TestOpenRejectsDirectoryLockedByThisProcess(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	t.Chdir(dir)
	for _, alias := range []string{dir, dir + "/.", link, "."} {
		assertOpenFails(t, dir, alias, errInUse)
	}
	must(t, putValue(s, "still", "works"))
}

func TestOnlyOneConcurrentOpenSucceeds(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	stores, errs := make([]*Store, 8), make([]error, 8)
	var wg sync.WaitGroup
	for i := range stores {
		wg.Go(func() { stores[i], errs[i] = Open(dir, discardLogger) })
	}
	wg.Wait()

	successCount := 0
	for i, err := range errs {
		if err == nil {
			successCount++
			must(t, stores[i].Close())
		} else if !errors.Is(err, errInUse) {
			t.Errorf("Open returned %v, expected errInUse", err)
		}
	}
	if successCount != 1 {
		t.Errorf("%d calls of Open succeeded, expected 1", successCount)
	}
}
