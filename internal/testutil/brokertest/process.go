package brokertest

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/testutil/freeport"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startupTimeout exceeds the timeout of testbed.WaitUntil, which is too short for a broker on a busy machine.
const startupTimeout = 5 * time.Minute

// startProcess starts cmd, which is killed at test cleanup, and returns when its output contains readyText.
func startProcess(t testing.TB, cmd *exec.Cmd, readyText string) *testbed.Process {
	t.Helper()
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes
	process, exited := testbed.Start(t, cmd), make(chan error, 1)
	go func() { exited <- process.Wait() }()
	for timeout := time.After(startupTimeout); !strings.Contains(process.GetOutput(), readyText); {
		select {
		case err := <-exited:
			t.Fatalf("%s exited before it was ready: %v", cmd.Path, err)
		case <-timeout:
			t.Fatalf("%s is not ready after %v", cmd.Path, startupTimeout)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return process
}

func findFreePorts(t testing.TB, n int) []string {
	t.Helper()
	ports, err := freeport.Find(n)
	testbed.Must(t, err)
	return ports
}
