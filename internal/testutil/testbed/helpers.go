package testbed

import (
	"log/slog"
	"sync"
	"testing"
	"time"
)

// Must stops the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WaitUntil polls condition every 2 ms, and stops the test if it is still false after one minute. Use it only where
// there is no signal to wait for.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	const timeout = time.Minute
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); !condition(); <-tick.C {
		if time.Since(start) > timeout {
			t.Fatalf("timeout after %v waiting until %s", timeout, description)
		}
	}
}

// NewLogger returns a logger that writes to the test's output, and discards records after test cleanup.
func NewLogger(t testing.TB) *slog.Logger {
	output := &testOutput{t: t}
	t.Cleanup(func() {
		output.mu.Lock()
		defer output.mu.Unlock()
		output.t = nil
	})
	return slog.New(slog.NewTextHandler(output, nil))
}

type testOutput struct {
	mu sync.Mutex
	t  testing.TB
}

func (o *testOutput) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.t == nil {
		return len(line), nil
	}
	return o.t.Output().Write(line)
}
