package simulation

import (
	"testing"
)

const focusSeedCount = 40

// focusedConfig is a narrow configuration, for states that a random mix of faults seldom reaches.
type focusedConfig struct {
	configure func(*settings)
	// faults holds the probability of each enabled fault. Each must occur.
	faults map[probe]float64
	// minSeeds holds, for each target state, the number of seeds that must reach it.
	minSeeds map[probe]int
}

func runFocusedSeeds(t *testing.T, f focusedConfig) {
	t.Helper()
	if len(f.minSeeds) == 0 {
		t.Fatal("focus.minSeeds must name at least one target state")
	}
	seedCounts := make([]int, len(probes))
	for seed := range uint64(focusSeedCount) {
		s := generateSettings(seed)
		for p := range s.probabilities {
			s.probabilities[p] = f.faults[probe(p)]
		}
		f.configure(&s)
		sim := newSimulator(s, getTraceWriter())
		sim.run()
		if sim.violation != nil {
			t.Fatalf("seed %d: %v\nreplay: go test ./test/simulation -run %s -print-trace", seed, sim.violation, t.Name())
		}
		for p, count := range sim.probeCounts {
			seedCounts[p] += min(count, 1)
		}
	}
	for p, actual := range seedCounts {
		expected := f.minSeeds[probe(p)]
		if f.faults[probe(p)] > 0 {
			expected = max(expected, 1)
		}
		if actual < expected {
			t.Errorf("%q occurred in %d of %d seeds, expected at least %d",
				probes[p].name, actual, focusSeedCount, expected)
		} else if expected > 0 {
			t.Logf("%2d seeds, minimum %2d: %s", actual, expected, probes[p].name)
		}
	}
}

func TestCachedExecutionIncludesTasksOfDurableTaskWorkers(t *testing.T) {
	runFocusedSeeds(t, focusedConfig{
		configure: func(s *settings) {
			s.partitionCount, s.nodeCount, s.workerCount = 0, 1, 3
			s.stickyFraction = 0.5
			s.cacheBytes = 1 << 20
			s.mainWorkload = (*simulator).runPacedSignals
		},
		faults:   map[probe]float64{slowWorker: 0.2},
		minSeeds: map[probe]int{cacheHit: 15, cachedExecutionOutdated: 5},
	})
}

func TestRateLimitHoldsThroughSlowCommitsAndHandovers(t *testing.T) {
	runFocusedSeeds(t, focusedConfig{
		configure: func(s *settings) { s.partitionCount, s.nodeCount, s.mainWorkload = 2, 1, (*simulator).runFanOut },
		faults:    map[probe]float64{slowCommit: 0.3, randomAssignment: 1},
		minSeeds:  map[probe]int{limitReached: 5, partitionReacquired: 20},
	})
}

func TestOutboxOrderHoldsWhenSenderAcquiresTarget(t *testing.T) {
	runFocusedSeeds(t, focusedConfig{
		configure: func(s *settings) { s.partitionCount, s.nodeCount, s.mainWorkload = 8, 2, (*simulator).runPacedSignals },
		faults:    map[probe]float64{lostNotification: 1, randomAssignment: 1, slowCommit: 0.1},
		minSeeds:  map[probe]int{outboxTargetAcquired: 10},
	})
}

func TestHandoverLosesNoWritesAndLeavesNoStaleCache(t *testing.T) {
	runFocusedSeeds(t, focusedConfig{
		configure: func(s *settings) { s.partitionCount, s.nodeCount, s.cacheBytes = 3, 2, 1<<20 },
		faults:    map[probe]float64{randomAssignment: 1, nodeShutdown: 0.2, slowCommit: 0.15, lostCommit: 0.04},
		minSeeds:  map[probe]int{partitionReacquired: 20},
	})
}

func TestForwardingNeverRepeatsSignalWithoutRequestID(t *testing.T) {
	runFocusedSeeds(t, focusedConfig{
		configure: func(s *settings) {
			s.partitionCount, s.nodeCount = 4, 3
			s.mainWorkload = (*simulator).sendSignalsWithoutRequestID
		},
		faults:   map[probe]float64{uncertainCommit: 0.1, randomAssignment: 1},
		minSeeds: map[probe]int{unsafeRetryOmitted: 10, forwardRetried: 20},
	})
}
