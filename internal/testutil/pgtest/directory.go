package pgtest

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/freeport"
)

// findBinDirectory returns the directory that contains initdb and pg_ctl, or skips the test.
func findBinDirectory(t testing.TB) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("tests start PostgreSQL only on Unix")
	}
	if bin := os.Getenv("PERDURE_TEST_PGBIN"); bin != "" {
		return bin
	}
	if path, err := exec.LookPath("pg_ctl"); err == nil {
		return filepath.Dir(path)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if len(found) == 0 {
		t.Skip("PostgreSQL is not installed; scripts/test installs it")
	}
	return filepath.Dir(found[len(found)-1])
}

// serverDirectory is a server's temporary directory. A shell waits for EOF on a pipe from this process, and then stops
// the server and removes the directory, so the cleanup also runs after a panic or a kill.
type serverDirectory struct {
	path         string
	cleanupShell *exec.Cmd
	pipe         io.Closer
}

// newServerDirectory creates the directory. stop is the shell command that stops the server, with args as $2 and up.
func newServerDirectory(stop string, args ...string) (f *serverDirectory, err error) {
	f = new(serverDirectory)
	if f.path, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return nil, err
	}
	f.cleanupShell = f.newCommand(
		"/bin/sh",
		append([]string{"-c", `read -r _; ` + stop + `; cd /; rm -rf "$1"`, "sh", f.path}, args...)...)
	if f.pipe, err = f.cleanupShell.StdinPipe(); err == nil {
		err = chownToServerUser(f.path)
	}
	if err == nil {
		err = f.cleanupShell.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(f.path))
	}
	return f, nil
}

func (f *serverDirectory) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = f.path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PGDATA=" + filepath.Join(f.path, "data"), "LC_ALL=C"}
	cmd.SysProcAttr = getUnprivilegedAttributes()
	return cmd
}

func (f *serverDirectory) remove() {
	_ = f.pipe.Close()
	_ = f.cleanupShell.Wait() // a failed cleanup does not fail the test
}

func findFreePort() (string, error) {
	ports, err := freeport.Find(1)
	if err != nil {
		return "", err
	}
	return ports[0], nil
}
