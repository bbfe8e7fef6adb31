package testbed

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/server/node"
)

// Simulate runs test on an embedded engine under testing/synctest, whose clock advances when every goroutine is
// blocked.
func Simulate(t *testing.T, config node.Config, test func(*testing.T, *Fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, New(t, Embedded, config)) })
}

// AdvanceTime lets d of simulated time pass, and returns once all that fell due has run.
func AdvanceTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
