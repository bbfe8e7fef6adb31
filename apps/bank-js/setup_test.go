// Package bankjs_test runs the TypeScript bank, on Microsoft's SDK, against the real server.
package bankjs_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// newNodeCommand returns a command that runs the TypeScript file script with args.
// It skips the test if Node or the npm packages are not installed.
func newNodeCommand(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed; scripts/test installs it")
	}
	if _, err := os.Stat("node_modules/@microsoft/durabletask-js"); err != nil {
		t.Skip("the npm packages are not installed; scripts/test installs them")
	}
	return testbed.Command(t, "node", append([]string{script}, args...)...)
}
