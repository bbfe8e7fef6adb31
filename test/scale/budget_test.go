//go:build linux

package scale_test

const (
	kib = 1 << 10
	mib = 1 << 20
)

// budget bounds the server's work for one phase. A field that is left out allows none.
type budget struct {
	// These must match exactly, apart from the latency probes.
	runs, activities, operations int

	maxOrchestrationTasks, maxCommits, maxBytesRead, maxBytesWritten int
}

// checkBudget returns the usage of phase, and fails the test if that is outside limits.
func (s *monitoredServer) checkBudget(name string, limits budget, phase func()) usage {
	s.Helper()
	// One probe of each kind may be in flight as the phase begins. Compactions of earlier writes may be too.
	const inFlightProbes, fixedCommits, fixedBytes = 2, 8, 16 * mib
	probesBefore := s.probeCount.Load()
	before := s.readUsage()
	phase()
	used := s.readUsage().subtract(before)
	probes := int(s.probeCount.Load() - probesBefore)
	if s.probeCount.Load() > 0 {
		probes += inFlightProbes
	}
	s.assertBetween(name+": runs started", used.runs, limits.runs, limits.runs+probes)
	s.assertBetween(name+": activities", used.activities, limits.activities, limits.activities+probes)
	s.assertBetween(name+": entity operations", used.operations, limits.operations, limits.operations+probes)
	s.assertBetween(name+": orchestration tasks", used.orchestrationTasks, 0, limits.maxOrchestrationTasks+2*probes)
	// A slower phase has more probes, so an uncapped allowance would hide the extra commits that slowed it.
	probeCommits := min(4*probes, limits.maxCommits)
	s.assertBetween(name+": commits", used.commits, 0, limits.maxCommits+probeCommits+fixedCommits)
	s.assertBetween(name+": bytes read", used.bytesRead, 0, limits.maxBytesRead+16*kib*probes+fixedBytes)
	s.assertBetween(name+": bytes written", used.bytesWritten, 0, limits.maxBytesWritten+16*kib*probes+fixedBytes)
	return used
}

// checkPeakMemory returns the server's peak resident bytes, and fails the test if they exceed maxBytes.
func (s *monitoredServer) checkPeakMemory(maxBytes int) int {
	s.Helper()
	peakBytes := int(must(s.proc.NewStatus())(s).VmHWM)
	s.assertBetween("peak resident bytes", peakBytes, 1, maxBytes)
	return peakBytes
}

func (s *monitoredServer) assertBetween(name string, actual, minimum, maximum int) {
	s.Helper()
	if actual < minimum || actual > maximum {
		s.Errorf("%s: got %d, expected %d to %d", name, actual, minimum, maximum)
	}
}
