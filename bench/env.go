package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	_ "modernc.org/sqlite"
)

var errorLog = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// env is one run's directory, server processes and settings.
type env struct {
	config
	opts      map[string]string // -opt settings that the peer has not read yet
	dir, data string
	startedAt time.Time // the peer's start
	servers   []process // they stop last first
	onStop    []func()  // run, last first, before the servers stop

	database    *exec.Cmd // the server that is PostgreSQL, if one is
	databaseURL string
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func newEnv(c config) (*env, error) {
	e := &env{config: c, opts: map[string]string{}}
	for kv := range strings.FieldsFuncSeq(c.opts, func(r rune) bool { return r == ',' }) {
		k, v, _ := strings.Cut(kv, "=")
		e.opts[k] = v
	}
	var err error
	if e.dir, err = os.MkdirTemp("", "peerbench-"); err != nil {
		return nil, err
	}
	e.data = filepath.Join(e.dir, "data")
	return e, os.Mkdir(e.data, 0o700)
}

// opt consumes an -opt setting.
func (e *env) opt(key, fallback string) string {
	v, ok := e.opts[key]
	if !ok {
		return fallback
	}
	delete(e.opts, key)
	return v
}

// command prepares a child that inherits no environment and dies with us.
func (e *env) command(bin string, args ...string) *exec.Cmd {
	cmd := exec.Command(bin, args...)
	cmd.Dir = e.dir
	cmd.Env = []string{"HOME=" + e.dir, "TMPDIR=" + e.dir, "DO_NOT_TRACK=1", "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (e *env) startServer(cmd *exec.Cmd) error {
	if cmd.Path == "" {
		return errors.New("no server binary given; see -h")
	}
	log, err := os.OpenFile(filepath.Join(e.dir, "server.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s := process{cmd, make(chan struct{})}
	e.servers = append(e.servers, s)
	go func() { _ = cmd.Wait(); close(s.exited) }()
	return nil
}

func (e *env) logTail() string {
	b, _ := os.ReadFile(filepath.Join(e.dir, "server.log"))
	if len(b) == 0 {
		return ""
	}
	return "\nserver log ends:\n" + string(b[max(0, len(b)-2000):])
}

func (e *env) stop(sig syscall.Signal) {
	for _, f := range slices.Backward(e.onStop) {
		f()
	}
	for _, s := range slices.Backward(e.servers) {
		s.stop(sig)
	}
	e.onStop, e.servers, e.database = nil, nil, nil
}

func (s process) stop(sig syscall.Signal) {
	_ = s.cmd.Process.Signal(sig) // it may have exited
	select {
	case <-s.exited:
	case <-time.After(20 * time.Second):
		fmt.Fprintln(os.Stderr, "bench: server did not stop in 20s; killing it")
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
}

func (e *env) close() {
	e.stop(syscall.SIGQUIT) // immediate; PostgreSQL still ends its children
	os.RemoveAll(e.dir)
}

// findFreeAddresses returns n distinct loopback addresses that were free just now.
func findFreeAddresses(n int) ([]string, error) {
	var addrs []string
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs, nil
}

func getPort(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

// diskBytes sums the data files, leaving out the write-ahead logs of PostgreSQL
// and SQLite, which are recycled and do not grow with the number of workflows.
func (e *env) diskBytes() (n int64) {
	_ = filepath.WalkDir(e.data, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || strings.HasSuffix(path, "-wal") || strings.HasSuffix(path, "-shm"):
		case d.Name() == "pg_wal":
			return fs.SkipDir
		case strings.HasSuffix(path, ".sqlite"):
			n += sqliteBytes(path)
		case d.Type().IsRegular():
			if info, err := d.Info(); err == nil {
				n += info.Size()
			}
		}
		return nil //nolint:nilerr // a file can vanish during the walk
	})
	return n
}

// sqliteBytes is a database's size, counting pages that are still only in its log.
func sqliteBytes(path string) (n int64) {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(5000)")
	if err == nil {
		defer db.Close()
		err = db.QueryRow("SELECT page_count*page_size FROM pragma_page_count, pragma_page_size").Scan(&n)
	}
	if err != nil {
		errorLog.Error("sizing database", "err", err)
	}
	return n
}
