package testbed

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// builtPrograms caches the executables that this test binary has built, by package.
var builtPrograms struct {
	sync.Mutex
	directory string
	paths     map[string]string
}

// Main is the body of TestMain for tests that use [Build] or [StartServer]. It removes the built executables.
func Main(m *testing.M) {
	directory, err := os.MkdirTemp("", "perdure-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	builtPrograms.directory, builtPrograms.paths = directory, map[string]string{}
	m.Run()
}

// SetParallelism sets the default of -test.parallel to tests, for packages whose tests mostly wait. Call it first in TestMain.
// An explicit -parallel flag overrides it.
func SetParallelism(tests int) {
	if err := flag.Set("test.parallel", strconv.Itoa(tests)); err != nil {
		panic(err)
	}
}

// Build compiles a program such as "cmd/perdure" as it is released, once for all tests, and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	builtPrograms.Lock()
	defer builtPrograms.Unlock()
	if builtPrograms.directory == "" {
		t.Fatal("this package's TestMain must call testbed.Main")
	}
	if builtPrograms.paths[pkg] == "" {
		build := exec.Command(
			"go",
			"build",
			"-buildvcs=false",
			"-o",
			builtPrograms.directory,
			"github.com/perdure-dev/perdure/"+pkg,
		)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", pkg, err, output)
		}
		builtPrograms.paths[pkg] = filepath.Join(builtPrograms.directory, path.Base(pkg))
	}
	return builtPrograms.paths[pkg]
}

// Command returns a command that is killed when the test ends, or after two minutes. It does not inherit PERDURE_
// variables, which may point at the developer's own server.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PERDURE_") })
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes
	return cmd
}

// Output runs a program that must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

// AssertFails runs cmd, and asserts a nonzero exit status and one line on standard error that contains all of parts.
func AssertFails(t testing.TB, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() <= 0 {
		t.Fatalf("%s should exit with a failure, got %v\n%s", cmd, err, &stderr)
	}
	line := stderr.String()
	if strings.Count(line, "\n") != 1 ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
		t.Errorf("expected one line with %q, got:\n%s", parts, line)
	}
}
