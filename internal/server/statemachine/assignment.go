package statemachine

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// PartitionAssignment lists the partitions of a shared store that one Machine owns. One Machine runs all
// partitions of a node, so they share each commit, and a message between them needs no outbox. The zero value is
// the whole of an unshared store.
type PartitionAssignment struct {
	Partitions int
	// Owned is in ascending order.
	Owned []int
	// Epoch is the high part of the Machine's sequence numbers, which exceed those of every earlier owner.
	Epoch uint64
}

// IsShared reports whether other machines use the store too.
func (s PartitionAssignment) IsShared() bool { return s.Partitions > 0 }

// IsComplete reports whether the assignment has all partitions.
func (s PartitionAssignment) IsComplete() bool { return len(s.Owned) == s.Partitions }

// Owns reports whether the run, entity or rate limit with the given id is in an owned partition.
func (s PartitionAssignment) Owns(id string) bool {
	if s.IsComplete() {
		return true
	}
	_, held := slices.BinarySearch(s.Owned, GetPartition(id, s.Partitions))
	return held
}

// GetPartition returns the partition of id. The function is part of the storage format.
func GetPartition(id string, partitions int) int {
	return int(xxhash.Sum64String(id) % uint64(partitions))
}

// GetPartitionKey returns the id whose partition holds a task.
func GetPartitionKey(task *protocol.Task) string { return cmp.Or(task.PartitionKey, task.Target) }

// AssignPartitions sets the partition of each write to a partitioned table.
func AssignPartitions(writes []storage.Write, partitions int) error {
	return kv.Guard(func() {
		for i, w := range writes {
			switch {
			case w.Delete || !storage.IsPartitioned(w.Key):
			case kv.Table(w.Key[0]) == kv.TaskTable:
				writes[i].Partition = GetPartition(GetPartitionKey(kv.Decode[protocol.Task](w.Value)), partitions)
			default:
				writes[i].Partition = GetPartition(kv.Decode[protocol.Message](w.Value).Target, partitions)
			}
		}
	})
}

// ApplyAssignment changes the owned partitions. All writes must have been committed, and the caller must call
// CatchUp next.
func (m *Machine) ApplyAssignment(reader storage.Reader, assignment PartitionAssignment) {
	m.db, m.assignment, m.timers, m.outboxCursors = kv.NewBuffer(reader), assignment, timerState{}, nil
	m.cache.retainOnly(assignment.Owns)
	if assignment.IsShared() {
		m.seq = assignment.Epoch << storage.EpochShift
	} else if value, found := m.db.Get(storage.CounterKey); found {
		m.seq = kv.ParseNumber(value)
	}
	m.savedSeq = m.seq
	m.findFirstTimer()
}

// Owns reports whether the run, entity or rate limit with the given id is in an owned partition.
func (m *Machine) Owns(id string) bool { return m.assignment.Owns(id) }
