// Package redistest starts real Redis servers for tests, and injects faults into them.
package redistest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Server is a Redis process on loopback, which keeps nothing on disk and ends with the test.
type Server struct {
	*testbed.Process
	// Port stays the same after a restart.
	Port string

	t        testing.TB
	settings []string
	cmd      *exec.Cmd
}

// Start starts redis-server or valkey-server, and skips the test if neither is installed. Settings are
// its command-line arguments, in which PORT stands for the port.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, settings: settings}
	for range 20 {
		// Below the ephemeral range, so that the kernel does not reassign the port while the server is down.
		if s.Port = fmt.Sprint(11000 + rand.IntN(9000)); s.launch() {
			return s
		}
	}
	t.Fatal("found no free port for Redis")
	return nil
}

func findExecutable(t testing.TB) string {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("redis-server is not installed; scripts/test installs it")
	return ""
}

// launch reports whether the port was free.
func (s *Server) launch() bool {
	s.t.Helper()
	dir := s.t.TempDir()
	config := filepath.Join(dir, "redis.conf") // a sentinel needs a file to write to
	testbed.Must(s.t, os.WriteFile(config, nil, 0o600))
	args := []string{
		config,
		"--port",
		s.Port,
		"--bind",
		"127.0.0.1",
		"--dir",
		dir,
		"--save",
		"",
		"--repl-diskless-sync-delay",
		"0",
	}
	for _, setting := range s.settings {
		args = append(args, strings.ReplaceAll(setting, "PORT", s.Port))
	}
	s.cmd = exec.Command(findExecutable(s.t), args...)
	s.Process = testbed.Start(s.t, s.cmd)
	return s.WaitForOutput(`(?i)(ready to accept|\+monitor)|already in use`)[0] != ""
}

// Restart kills the server if it is running, and starts an empty one in its place.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if !s.launch() {
		s.t.Fatalf("port %s is in use", s.Port)
	}
}

// Address is the server's host:port.
func (s *Server) Address() string { return net.JoinHostPort("127.0.0.1", s.Port) }

// URL is the server's redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Address() }

// Do runs a command that must succeed, as another program would. It returns a string or an integer
// as text, and anything else as "".
func (s *Server) Do(command ...string) string {
	s.t.Helper()
	client, err := rueidis.NewClient(
		rueidis.ClientOption{InitAddress: []string{s.Address()}, ForceSingleClient: true, DisableCache: true},
	)
	testbed.Must(s.t, err)
	defer client.Close()
	reply, err := client.Do(s.t.Context(), client.B().Arbitrary(command...).Build()).ToAny()
	if !rueidis.IsRedisNil(err) {
		testbed.Must(s.t, err)
	}
	switch reply.(type) {
	case string, int64:
		return fmt.Sprint(reply)
	}
	return ""
}

// Replica starts a replica of the server, and returns when it is in sync.
func (s *Server) Replica() *Server {
	s.t.Helper()
	replica := Start(s.t, "--replicaof", "127.0.0.1", s.Port)
	replica.CatchUp(s)
	return replica
}

// CatchUp waits until the replica s has applied every write that primary has received so far.
func (s *Server) CatchUp(primary *Server) {
	s.t.Helper()
	mark := fmt.Sprint(rand.Int())
	primary.Do("SET", "redistest", mark)
	testbed.WaitUntil(s.t, "the replica has caught up", func() bool {
		return strings.Contains(s.Do("INFO", "replication"), "master_link_status:up") &&
			s.Do("GET", "redistest") == mark
	})
}

// PauseReplication makes a replica stop applying its primary's writes. It goes on answering reads.
func (s *Server) PauseReplication() { s.Do("CLIENT", "PAUSE", "600000", "WRITE") }

// ResumeReplication ends [Server.PauseReplication].
func (s *Server) ResumeReplication() { s.Do("CLIENT", "UNPAUSE") }
