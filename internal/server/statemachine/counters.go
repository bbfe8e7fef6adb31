package statemachine

import "github.com/perdure-dev/perdure/internal/protocol"

// Counter identifies a metric of the state machine.
type Counter int

// The counters. Activities includes the failed ones.
const (
	RunsStarted Counter = iota
	RunsCompleted
	RunsFailed
	RunsTerminated
	OrchestrationTasks
	Activities
	ActivityFailures
	Operations
	Redeliveries
	ParkedTasks
	FailedSignals
	counterCount
)

// Counters holds a value for each Counter. It is not stored, and counts a command
// when it is applied, even if its commit then fails.
type Counters [counterCount]uint64

// Add adds other to the receiver.
func (t *Counters) Add(other Counters) {
	for counter, count := range other {
		t[counter] += count
	}
}

// HubCounters holds the Counters of each task hub.
type HubCounters map[string]*Counters

func (m *Machine) incrementCounter(hub string, counter Counter, n int) {
	if m.config.Counters == nil {
		return
	}
	counters := m.config.Counters[hub]
	if counters == nil {
		counters = new(Counters)
		m.config.Counters[hub] = counters
	}
	counters[counter] += uint64(n)
}

func getEndCounter(status protocol.OrchestrationStatus) Counter {
	switch status {
	case protocol.OrchestrationStatus_COMPLETED:
		return RunsCompleted
	case protocol.OrchestrationStatus_FAILED:
		return RunsFailed
	default:
		return RunsTerminated
	}
}
