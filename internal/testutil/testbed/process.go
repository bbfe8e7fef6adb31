package testbed

import (
	"os/exec"
	"regexp"
	"syscall"
	"testing"
)

// Process is a child process of a test. It is killed at test cleanup.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output Buffer
	exited chan struct{}
	err    error // set once ended is closed
}

// Start starts cmd, usually from [Command]. If the test fails, it logs the process's output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	Must(t, cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, p.GetOutput())
		}
	})
	return p
}

// GetOutput returns the combined standard output and standard error so far.
func (p *Process) GetOutput() string { return p.output.String() }

// WaitForOutput waits until the output matches the regular expression pattern, and returns the submatches.
func (p *Process) WaitForOutput(pattern string) (groups []string) {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	WaitUntil(p.t, "the program has printed "+pattern, func() bool {
		ended := p.hasExited()
		if groups = expression.FindStringSubmatch(p.GetOutput()); groups == nil && ended {
			p.t.Fatalf("the program ended (%v) without printing %s", p.err, pattern)
		}
		return groups != nil
	})
	return groups[1:]
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill sends SIGKILL, and waits for the process to exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Terminate sends SIGTERM, and does not wait. It fails if the program has ended.
func (p *Process) Terminate() error { return p.cmd.Process.Signal(syscall.SIGTERM) }

// Wait returns once the program has ended: nil for exit status 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop sends SIGTERM, and requires exit status 0.
func (p *Process) Stop() {
	p.t.Helper()
	Must(p.t, p.Terminate())
	Must(p.t, p.Wait())
}
