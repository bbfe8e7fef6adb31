//go:build linux

package scale_test

import (
	"fmt"
	"log/slog"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// monitoredServer is a server process with default settings, a client, and access to the server's resource counters.
type monitoredServer struct {
	testing.TB
	store, addr string
	httpAddr    string
	server      *testbed.Process
	proc        procfs.Proc
	client      *perdure.Client
	// probeCount is the number of latency probes that have started.
	probeCount atomic.Int64
}

func startMonitoredServer(t testing.TB) *monitoredServer {
	s := &monitoredServer{TB: t, store: t.TempDir(), addr: "127.0.0.1:0"}
	s.launch()
	s.client = s.dial()
	return s
}

// launch returns once the server is ready. Unlike testbed's, it may run for more than two minutes.
func (s *monitoredServer) launch() {
	program := testbed.Build(s, "cmd/perdure")
	cmd := exec.Command(program, "serve", "--store", s.store, "--grpc", s.addr, "--http", "127.0.0.1:0")
	cmd.Env = testbed.Command(s, program).Env
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.server = testbed.Start(s, cmd)
	addresses := s.server.WaitForOutput(testbed.ServingPattern)
	s.addr, s.httpAddr = addresses[0], addresses[1]
	s.proc = must(procfs.NewProc(cmd.Process.Pid))(s)
}

func (s *monitoredServer) dial() *perdure.Client {
	return testbed.Dial(s, s.addr, perdure.Logger(slog.New(slog.DiscardHandler)))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		testbed.Must(t, err)
		return value
	}
}

// runConcurrently calls action for each i in [0, count), from goroutines goroutines.
func (s *monitoredServer) runConcurrently(count, goroutines int, action func(i int) error) {
	s.Helper()
	var next atomic.Int64
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error {
			for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
				if err := action(i - 1); err != nil {
					return err
				}
			}
			return nil
		})
	}
	testbed.Must(s, group.Wait())
}

// waitForCount waits until count reaches goal. It times out only if count stops increasing.
func (s *monitoredServer) waitForCount(count *atomic.Int64, goal int) {
	s.Helper()
	for seen := count.Load(); seen < int64(goal); seen = count.Load() {
		testbed.WaitUntil(
			s,
			fmt.Sprintf("more than %d of %d are done", seen, goal),
			func() bool { return count.Load() > seen },
		)
	}
}
