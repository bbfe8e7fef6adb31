//go:build !unix

package testbed

// Freeze skips the test, since only Unix can stop a process.
func (p *Process) Freeze() (resume func()) {
	p.t.Skip("this system cannot freeze a process")
	return nil
}
