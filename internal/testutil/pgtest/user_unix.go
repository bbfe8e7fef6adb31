//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

// PostgreSQL and PgBouncer do not run as root.
const nobody = 65534

// getUnprivilegedAttributes also creates a new process group, so that Ctrl-C does not kill the cleanup shell.
func getUnprivilegedAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

func chownToServerUser(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
