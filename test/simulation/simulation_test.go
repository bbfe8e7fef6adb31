package simulation

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"testing"
)

// defaultSeedCount is enough to reach every probe.
const defaultSeedCount = 300

var (
	firstSeed  = flag.Uint64("first", 0, "the first seed to simulate")
	seedCount  = flag.Uint64("seeds", defaultSeedCount, "how many seeds to simulate")
	printTrace = flag.Bool("print-trace", false, "print every simulated event")
)

func getTraceWriter() io.Writer {
	if *printTrace {
		return os.Stdout
	}
	return nil
}

func TestRandomSeedsPreserveInvariants(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, so it would be collected all the time
	const maxFailures = 5
	counts, failures := make([]int, len(probes)), 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount && failures < maxFailures; seed++ {
		sim := newSimulator(generateSettings(seed), getTraceWriter())
		sim.run()
		if sim.violation != nil {
			failures++
			t.Errorf("seed %d: %v\nreplay: go test ./test/simulation -run TestRandomSeeds -first %d -seeds 1 -print-trace",
				seed, sim.violation, seed)
		}
		for p, count := range sim.probeCounts {
			counts[p] += count
		}
	}
	if t.Failed() || *seedCount < defaultSeedCount {
		return
	}
	for p, count := range counts {
		t.Logf("%9d %s", count, probes[p].name)
		if count == 0 {
			t.Errorf("no seed reached the probe %q", probes[p].name)
		}
	}
}

func TestSeedIsDeterministicWithAndWithoutTrace(t *testing.T) {
	seen := map[uint64]bool{}
	for seed := range uint64(12) {
		first, second := newSimulator(generateSettings(seed), nil), newSimulator(generateSettings(seed), io.Discard)
		first.run()
		second.run()
		trace := first.digest.Sum64()
		if trace != second.digest.Sum64() || seen[trace] {
			t.Errorf("seed %d: got digests %x and %x, expected them to be equal and unique to the seed",
				seed, trace, second.digest.Sum64())
		}
		seen[trace] = true
	}
}

func TestStoredBytesDoNotDependOnCacheSize(t *testing.T) {
	for seed := range uint64(10) {
		largeCacheRows, noCacheRows := getFinalRows(t, seed, 1<<20), getFinalRows(t, seed, 1)
		if len(largeCacheRows) == 0 || !slices.Equal(largeCacheRows, noCacheRows) {
			t.Errorf("seed %d: the stores differ, with %d and %d rows", seed, len(largeCacheRows), len(noCacheRows))
		}
	}
}

// getFinalRows returns the store's rows after the recovery phase. It disables what would let
// the cache change the commands: sticky workers, and reads that fail or are stale.
func getFinalRows(t *testing.T, seed uint64, cacheBytes int) (rows []string) {
	t.Helper()
	s := generateSettings(seed)
	s.cacheBytes, s.stickyFraction = cacheBytes, 0
	for _, f := range []probe{failedRead, nodeFreeze, nodeEviction, failedRenewal} {
		s.probabilities[f] = 0
	}
	sim := newSimulator(s, nil)
	defer sim.closeWorkers()
	sim.runFaultPhase()
	sim.runRecoveryPhase()
	// A mailbox's numbering restarts whenever its entity's empty record is dropped.
	for _, key := range sim.listKeys(func(table byte) bool { return table != 'e' }) {
		value, _, err := sim.reader.Get(key)
		sim.checkNoError(err)
		rows = append(rows, fmt.Sprintf("%q: %q", key, value))
	}
	if sim.violation != nil {
		t.Fatalf("seed %d: %v", seed, sim.violation)
	}
	return rows
}
