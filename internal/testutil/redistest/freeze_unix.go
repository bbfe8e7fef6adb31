//go:build unix

package redistest

import (
	"syscall"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Freeze stops the process until resume is called or the test ends. Its connections stay open.
func (s *Server) Freeze() (resume func()) {
	process := s.cmd.Process
	testbed.Must(s.t, process.Signal(syscall.SIGSTOP))
	resume = func() { _ = process.Signal(syscall.SIGCONT) } // it may have been killed
	s.t.Cleanup(resume)
	return resume
}
