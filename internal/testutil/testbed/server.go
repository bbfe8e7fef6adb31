package testbed

import (
	"path/filepath"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/freeport"
)

// Server is `perdure serve` in a process of its own. Its store and addresses stay the same after a restart.
type Server struct {
	*Process
	Store, GRPC, HTTP string
}

// ServingPattern matches the line that a server logs once it is ready. Its groups are the gRPC and HTTP addresses.
const ServingPattern = `msg=serving .*grpc=(\S+) http=(\S+) `

// StartServer starts the real server on a new store and free ports, and returns once it is ready.
func StartServer(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartServerOn(t, filepath.Join(t.TempDir(), "store"), flags...)
}

// StartServerOn is [StartServer] on store, a directory or a PostgreSQL URL.
func StartServerOn(t testing.TB, store string, flags ...string) *Server {
	t.Helper()
	ports, err := freeport.Find(2) // another socket could take an ephemeral port during a restart
	Must(t, err)
	s := &Server{Store: store, GRPC: "127.0.0.1:" + ports[0], HTTP: "127.0.0.1:" + ports[1]}
	s.launch(t, flags)
	return s
}

// Restart kills the server if it is running, and starts another with these flags.
func (s *Server) Restart(flags ...string) {
	s.t.Helper()
	s.Kill()
	s.launch(s.t, flags)
}

func (s *Server) launch(t testing.TB, flags []string) {
	t.Helper()
	args := append([]string{"serve", "--store", s.Store, "--grpc", s.GRPC, "--http", s.HTTP}, flags...)
	s.Process = Start(t, Command(t, Build(t, "cmd/perdure"), args...))
	addresses := s.WaitForOutput(ServingPattern)
	s.GRPC, s.HTTP = addresses[0], addresses[1]
}
