package dispatch

import (
	"maps"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// HasWorkOnlyIn reports whether every in-flight task belongs to a partition of assignment.
func (d *Dispatcher) HasWorkOnlyIn(assignment statemachine.PartitionAssignment) bool {
	for _, j := range d.tokens.jobs {
		if j.worker != nil && !assignment.Owns(statemachine.GetPartitionKey(j.Task)) {
			return false
		}
	}
	return true
}

// ApplyAssignment must follow a change of the machine's partition assignment. Tasks of retained partitions
// are unaffected. Those of a removed partition are revoked, and their results are rejected.
func (d *Dispatcher) ApplyAssignment() {
	isUnowned := func(j *job) bool { return !d.machine.Owns(statemachine.GetPartitionKey(j.Task)) }
	inMemory := slices.Concat(slices.Collect(maps.Values(d.tokens.jobs)), d.suspectedJobs)
	for _, q := range d.matcher.queues {
		inMemory = append(inMemory, q.requeued...)
		*q = queue{
			id:       q.id,
			workers:  q.workers,
			active:   q.active,
			throttle: q.throttle,
			requeued: slices.DeleteFunc(q.requeued, isUnowned),
		}
	}
	for _, w := range d.matcher.workers {
		if w.isolation != nil && !w.isolation.started {
			inMemory = append(inMemory, w.isolation.jobs...)
		}
	}
	d.suspectedJobs = slices.DeleteFunc(d.suspectedJobs, isUnowned)

	// The tasks of a new partition are interleaved with the others, so each queue is read again from its start.
	for _, id := range d.machine.ListQueues() {
		q := d.matcher.ensureQueue(id)
		q.spilled, q.loaded = true, map[uint64]bool{}
		d.matcher.activateQueue(q)
	}
	for _, j := range inMemory {
		if isUnowned(j) {
			if j.worker != nil && j.Assignee.Sticky && j.Task.Kind != protocol.Kind_ORCHESTRATION {
				j.worker.deliver(&protocol.Reply_Work{Work: &protocol.WorkItem{RevokedToken: j.Token}})
			}
			d.finishJob(j)
		} else if q := d.matcher.queuesByID[statemachine.GetQueue(j.Task)]; q != nil && q.spilled && !j.done {
			q.loaded[j.Task.Seq] = true
		}
	}
}
