// Package pgtest starts real PostgreSQL servers for tests, and injects faults into them.
//
// It looks for the executables in the directory PERDURE_TEST_PGBIN, then in PATH, then in /usr/lib/postgresql. If there
// are none, the test is skipped.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Server is a PostgreSQL server on loopback. It trusts every user.
type Server struct {
	t         testing.TB
	bin, port string
	directory *serverDirectory
	databases atomic.Int64
}

// Start starts a server that ends with the test. Settings are lines of postgresql.conf.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := createServer(findBinDirectory(t), settings)
	must(t, err)
	s.t = t
	t.Cleanup(s.directory.remove)
	return s
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// URL returns a new, empty database on a server that all tests of this binary share.
// The database ends with the test, and the server with the binary.
func URL(t testing.TB) string {
	t.Helper()
	bin := findBinDirectory(t)
	shared.once.Do(func() { shared.server, shared.err = createServer(bin, nil) })
	must(t, shared.err)
	s := shared.server
	name := s.createDatabase(t)
	t.Cleanup(func() { Query(t, s.formatURL("postgres"), "DROP DATABASE "+name+" WITH (FORCE)") })
	return s.formatURL(name)
}

// URL returns a new, empty database.
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	return s.formatURL(s.createDatabase(t))
}

// Stop ends the server as a crash would, without a checkpoint.
func (s *Server) Stop() {
	s.t.Helper()
	must(s.t, s.runProgram("pg_ctl", "stop", "-m", "immediate"))
}

// Start starts a stopped server on the same port, and returns once it has recovered.
func (s *Server) Start() {
	s.t.Helper()
	must(s.t, s.launch())
}

// Restart is [Server.Stop] and then [Server.Start].
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

// RestartAsStandby makes the server a read-only standby, which has no primary.
func (s *Server) RestartAsStandby() {
	s.t.Helper()
	s.Stop()
	must(s.t, os.WriteFile(filepath.Join(s.directory.path, "data", "standby.signal"), nil, 0o644))
	s.Start()
}

// Query runs statements that must succeed, as another program would.
// It returns the first value of the last one as text, or "".
func Query(t testing.TB, url, sql string) string {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // it also runs in cleanups
	conn, err := pgconn.Connect(ctx, url)
	must(t, err)
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	must(t, err)
	if last := len(results) - 1; last >= 0 && len(results[last].Rows) > 0 {
		return string(results[last].Rows[0][0])
	}
	return ""
}

func createServer(bin string, settings []string) (s *Server, err error) {
	s = &Server{bin: bin}
	if s.directory, err = newServerDirectory(`"$2" stop -m immediate`, filepath.Join(bin, "pg_ctl")); err != nil {
		return nil, err
	}
	err = s.runProgram("initdb", "--no-sync", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale")
	if err == nil {
		// Tests crash processes and never the operating system, so fsync is unnecessary.
		defaults := "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nmax_connections = 300\nshared_buffers = 32MB\n"
		err = os.WriteFile(
			filepath.Join(s.directory.path, "data", "postgresql.conf"),
			[]byte(defaults+strings.Join(settings, "\n")),
			0o600,
		)
	}
	if err == nil {
		s.port, err = findFreePort()
	}
	if err == nil {
		err = s.launch()
	}
	if err != nil {
		s.directory.remove()
	}
	return s, err
}

func (s *Server) launch() error {
	err := s.runProgram("pg_ctl", "start", "-l", "log", "-o", "-p "+s.port)
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(s.directory.path, "log"))
		return errors.Join(err, errors.New(string(log)))
	}
	return nil
}

func (s *Server) runProgram(program string, args ...string) error {
	if out, err := s.directory.newCommand(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

func (s *Server) createDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	Query(t, s.formatURL("postgres"), "CREATE DATABASE "+name+" TEMPLATE template0")
	return name
}

func (s *Server) formatURL(database string) string {
	return "postgres://postgres@127.0.0.1:" + s.port + "/" + database + "?sslmode=disable"
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
