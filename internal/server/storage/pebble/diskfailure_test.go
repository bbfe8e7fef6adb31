package pebble_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestDiskFailureIsReportedAndEngineRecovers(t *testing.T) {
	writes := []errorfs.OpKind{errorfs.OpFileWrite}
	for _, disk := range []struct {
		name, writer string
		kinds        []errorfs.OpKind
		cause        error
	}{
		{"full", "", writes, syscall.ENOSPC},
		{"no space for a flush", "flush", writes, syscall.ENOSPC},
		{"no space for a compaction", "compaction", writes, syscall.ENOSPC},
		{"no new files", "", []errorfs.OpKind{errorfs.OpCreate, errorfs.OpReuseForWrite}, syscall.ENOSPC},
		{"syncs fail", "", []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData}, syscall.EIO},
		{"reads fail", "", []errorfs.OpKind{errorfs.OpFileRead, errorfs.OpFileReadAt}, syscall.EIO},
	} {
		t.Run(disk.name, func(t *testing.T) {
			t.Parallel()
			host := newSimulatedHost(t)
			b := startBankWorkload(t, host, 0)
			b.waitForProgress()

			host.injectFault(func(op errorfs.Op, writer string) error {
				if slices.Contains(disk.kinds, op.Kind) && (disk.writer == "" || disk.writer == writer) {
					return disk.cause
				}
				return nil
			})
			namesCause := func(err error) bool { return err != nil && strings.Contains(err.Error(), disk.cause.Error()) }
			testbed.WaitUntil(
				t,
				"the engine's health names the cause",
				func() bool { return namesCause(host.node.Err()) },
			)
			testbed.WaitUntil(t, "a client's error names the cause", func() bool {
				ctx, cancel := context.WithTimeout(
					t.Context(),
					100*time.Millisecond,
				) // the SDK retries until this timeout
				defer cancel()
				return namesCause(perdure.Signal(ctx, b.client, add, accounts.Key("probe"), 1))
			})

			host.injectFault(nil)
			b.waitForProgress()

			// The writes that were acknowledged around the failure must be durable, and not only cached.
			host.cutPowerAfter(-1, "")
			host.stopNode()
			host.restorePower(rand.New(rand.NewPCG(0, 0)))
			testbed.Must(t, host.startNode())
			host.acceptClients()
			b.drainAndVerify()
		})
	}
}
