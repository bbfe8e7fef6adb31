//go:build unix

package pebble

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockFile uses flock, which belongs to the open file description. An fcntl lock belongs to the process, so the same
// process could acquire it twice.
func lockFile(f *os.File) error {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errInUse
	}
	return os.NewSyscallError("flock", err)
}

func unlockFile(f *os.File) error {
	return os.NewSyscallError("flock", unix.Flock(int(f.Fd()), unix.LOCK_UN))
}
