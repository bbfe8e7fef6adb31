package dispatch

import "github.com/perdure-dev/perdure/internal/protocol"

// InFlightBatch counts the orchestration tasks that went to sticky workers between two calls of
// TakeInFlightBatch. Unlike all other tasks, these complete within about one round trip.
type InFlightBatch struct{ pendingCount int }

// PendingCount returns the number of the batch's tasks that are still in flight.
func (w *InFlightBatch) PendingCount() int { return w.pendingCount }

// TakeInFlightBatch returns the current batch, and starts the next.
func (d *Dispatcher) TakeInFlightBatch() *InFlightBatch {
	batch := d.inFlightBatch
	d.inFlightBatch = new(InFlightBatch)
	return batch
}

func (w *InFlightBatch) addJob(j *job) {
	if j.Task.Kind == protocol.Kind_ORCHESTRATION && j.Assignee.Sticky {
		j.inFlightBatch = w
		w.pendingCount++
	}
}

func (j *job) leaveInFlightBatch() {
	if j.inFlightBatch != nil {
		j.inFlightBatch.pendingCount--
		j.inFlightBatch = nil
	}
}
