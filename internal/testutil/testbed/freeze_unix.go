//go:build unix

package testbed

import "syscall"

// Freeze stops the program until resume is called. Its connections stay open.
func (p *Process) Freeze() (resume func()) {
	Must(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { Must(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }
}
