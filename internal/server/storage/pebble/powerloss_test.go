package pebble_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var powerSeeds = flag.Uint64("power-seeds", 3, "how many seeds the test of power loss runs")

var errPowerCut = errors.New("the power is off")

// cutPowerAfter fails every operation after writeCount more writes by targetWriter, or by any writer if targetWriter is
// empty.
func (host *simulatedHost) cutPowerAfter(changes int, targetWriter string) (isOff func() bool) {
	var left atomic.Int64
	left.Store(int64(changes))
	host.injectFault(func(op errorfs.Op, writer string) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && (targetWriter == "" || targetWriter == writer) {
			left.Add(-1)
		}
		if left.Load() < 0 {
			return errPowerCut
		}
		return nil
	})
	return func() bool { return left.Load() < 0 }
}

// restorePower discards a random fraction of the unsynced blocks and directory entries.
func (host *simulatedHost) restorePower(random *rand.Rand) {
	unsyncedPercent := []int{0, 0, 25, 50, 75, 100}[random.IntN(6)]
	host.memory = host.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: random})
	host.injectFault(nil)
}

// A seed determines the transfers and the points of power loss, but not the goroutine interleaving.
func TestAcknowledgedWritesSurvivePowerLoss(t *testing.T) {
	for seed := range *powerSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			host := newSimulatedHost(t)
			b := startBankWorkload(t, host, seed)
			for _, writer := range []string{"log", "flush", "log", "compaction", "log", "manifest", "", "log"} {
				b.waitForProgress()
				testbed.WaitUntil(
					t,
					"the power is cut under the writer "+writer,
					host.cutPowerAfter(random.IntN(20), writer),
				)
				host.stopNode()
				host.restorePower(random)

				for range random.IntN(3) { // and again during recovery
					isOff := host.cutPowerAfter(random.IntN(80), "")
					if err := host.startNode(); err != nil && !isOff() {
						t.Fatalf("recovery failed: %v", err)
					}
					host.cutPowerAfter(-1, "")
					_ = host.node.Close() // returns the injected error
					host.restorePower(random)
				}

				testbed.Must(t, host.startNode())
				b.verifyRecovery(connectClient(t, directEngine{Node: host.node}))
				if t.Failed() {
					t.FailNow()
				}
				host.acceptClients()
			}
			b.drainAndVerify()
		})
	}
}
