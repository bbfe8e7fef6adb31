package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// StartPgBouncer runs PgBouncer in front of the database URL until the test ends, and returns PgBouncer's URL. It uses
// transaction pooling, and assigns server connections round-robin.
func StartPgBouncer(t testing.TB, database string) string {
	t.Helper()
	installed, err := exec.LookPath("pgbouncer")
	if err != nil {
		if installed, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			t.Skip("PgBouncer is not installed; scripts/test installs it")
		}
	}
	u, err := url.Parse(database)
	must(t, err)
	port, err := findFreePort()
	must(t, err)
	f, err := newServerDirectory(`kill "$(cat pid)"`)
	must(t, err)
	config := fmt.Sprintf(
		"[databases]\n* = host=%s port=%s user=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
			"unix_socket_dir =\npidfile = pid\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n",
		u.Hostname(),
		u.Port(),
		u.User.Username(),
		port,
	)
	cmd := f.newCommand(installed, "config")
	if os.Geteuid() == 0 { // it drops privileges itself, and the user nobody may be unable to execute it
		cmd.SysProcAttr, cmd.Args = nil, append(cmd.Args, "-u", "nobody")
	}
	t.Cleanup(func() {
		f.remove()
		if cmd.Process != nil {
			_ = cmd.Process.Kill() // on SIGTERM, newer versions wait for their clients
			_ = cmd.Wait()
		}
	})
	must(t, os.WriteFile(filepath.Join(f.path, "config"), []byte(config), 0o644))
	must(t, cmd.Start())

	u.Host = net.JoinHostPort("127.0.0.1", port)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", u.Host)
		if err == nil {
			must(t, conn.Close())
			return u.String()
		}
		if time.Now().After(deadline) {
			t.Fatalf("PgBouncer did not start: %v", err)
		}
	}
}
