package pebble

import (
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// newOptions returns options for many small, short-lived keys, and many reads of absent keys.
func newOptions() *pebble.Options {
	opts := &pebble.Options{
		// Pinned, so that upgrading Pebble never makes a store unreadable for an older build. This format distinguishes
		// a corrupt WAL from a torn last write.
		FormatMajorVersion: pebble.FormatTableFormatV6,

		// The total memory budget, because memtables are charged to the cache. Both start small and grow with use.
		// Without cgo they are on the Go heap, where GC headroom doubles their cost.
		CacheSize: 64 << 20,
		// A value that is deleted within one memtable never reaches an SSTable. Two memtables leave half of CacheSize
		// to the block cache, and four absorb a burst during a flush.
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 4,

		// Four flushes share one rewrite of the next level.
		L0CompactionThreshold: 8,
		// This disables the L0 write stall, for liveness. Pebble's DB.maybeInduceWriteStall waits on a condition
		// variable, with no context or timeout, until a compaction shrinks L0, and no option cancels that wait. After
		// failStopFS has stopped, a compaction fails whenever one of its inputs was never written. A stalled commit
		// would then block forever while it holds Store.mu, so the store could neither reopen nor close.
		//
		// The cost is unbounded L0 read amplification while writes outpace compaction. The memtable stall above still
		// bounds memory, and always ends, because a flush reads no file.
		L0StopWritesThreshold: math.MaxInt32,
		// Opening reads the whole manifest.
		MaxManifestFileSize: 4 << 20,
	}
	// A Bloom filter with 10 bits per key skips 99% of the SSTables that lack a key. Deeper levels inherit it.
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	opts.Experimental.SpanPolicyFunc = splitByFirstByte
	// The scheduler below requires a constant concurrency. 1 is also Pebble's default.
	opts.CompactionConcurrencyRange = func() (lower, upper int) { return 1, 1 }
	// Despite its name, this constructor returns Pebble's production scheduler, without the goroutine that polls every
	// 100 ms. The poll only detects an increase in the allowed concurrency, which is fixed above. Flushes and finished
	// compactions still schedule the next compaction.
	//
	// In Pebble v2.1 no option stops that goroutine, and it has two costs. It wakes an idle process 10 times a second,
	// and as often in simulated time under testing/synctest. And it leaks whenever Open fails after registering the
	// scheduler, as on a full disk, because only DB.Close stops it.
	opts.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	return opts
}

// splitByFirstByte puts each key prefix in its own SSTables. Compacting a flush then rewrites only the tail of the
// history table, and not every key between the flush's first and last.
func splitByFirstByte(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if len(start) > 0 && start[0] < math.MaxUint8 {
		end = []byte{start[0] + 1}
	}
	return policy, end, nil
}
