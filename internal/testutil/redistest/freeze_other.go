//go:build !unix

package redistest

// Freeze skips the test, since only Unix can stop a process.
func (s *Server) Freeze() (resume func()) {
	s.t.Skip("this system cannot freeze a process")
	return nil
}
