package testbed

import (
	"context"
)

// Gate is a latch that blocks handlers until the test opens it.
type Gate struct {
	// Entered receives one value for each call of [Gate.Wait], and buffers 100 of them.
	Entered chan struct{}
	// Opened is closed by [Gate.Open].
	Opened chan struct{}
}

// NewGate returns a closed gate.
func NewGate() Gate {
	return Gate{Entered: make(chan struct{}, 100), Opened: make(chan struct{})}
}

// Open releases all current and future calls of [Gate.Wait]. Call it only once.
func (g Gate) Open() { close(g.Opened) }

// Wait blocks until the gate is open or ctx ends.
func (g Gate) Wait(ctx context.Context) error {
	g.Entered <- struct{}{}
	select {
	case <-g.Opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WaitForEntry blocks until one more handler has called [Gate.Wait]. It stops the test when h.Ctx ends.
func (g Gate) WaitForEntry(h *Harness) {
	h.Helper()
	select {
	case <-g.Entered:
	case <-h.Ctx.Done():
		h.Fatal("no handler called Gate.Wait before the timeout")
	}
}
