package eventloop

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Lease is the exclusive right to write some partitions of a store.
type Lease struct {
	Store      storage.Store
	Assignment statemachine.PartitionAssignment
	// Incarnation is above zero and never repeats. It identifies one lifetime of the loop's
	// in-memory state, and is the prefix of every completion token.
	Incarnation uint64
}

// LeaseManager grants leases. The loop calls Acquire and Reassign only between commits.
type LeaseManager interface {
	// Acquire starts an incarnation. Once it returns, no earlier commit can still succeed.
	Acquire() (Lease, error)
	// Reassign requests other partitions within the incarnation, and may get only some of them.
	Reassign(partitions []int) (Lease, error)
	// NotifyOutbox follows a commit that has written outbox messages for partitions. It must not block.
	NotifyOutbox(partitions []int)
}

// ExclusiveLeaseManager is the LeaseManager of a store that only one node uses.
type ExclusiveLeaseManager struct{ Store storage.Store }

// Acquire implements LeaseManager.
func (m ExclusiveLeaseManager) Acquire() (Lease, error) {
	return Lease{Store: m.Store, Incarnation: rand.Uint64() | 1}, nil
}

// Reassign implements LeaseManager.
func (m ExclusiveLeaseManager) Reassign([]int) (Lease, error) { return m.Acquire() }

// NotifyOutbox implements LeaseManager.
func (ExclusiveLeaseManager) NotifyOutbox([]int) {}

// ErrMoved rejects a request that has changed nothing, and can be retried at the partition's new owner.
var ErrMoved = protocol.NewError(protocol.CodeUnavailable, "the partition is moving between nodes")

// Before partitions are released, workers get this long to complete their tasks, which would otherwise run again.
const handoverTimeout = 250 * time.Millisecond

// pendingRebalance is a change of the partition assignment that waits for in-flight tasks, until deadline.
type pendingRebalance struct {
	assignment statemachine.PartitionAssignment
	deadline   time.Time
}

func (l *Loop) scheduleRebalance(partitions []int) {
	if l.rebalance == nil {
		l.rebalance = &pendingRebalance{deadline: l.now.Add(handoverTimeout)}
	}
	l.rebalance.assignment = statemachine.PartitionAssignment{
		Partitions: l.lease.Assignment.Partitions,
		Owned:      partitions,
	}
}

func (l *Loop) rebalanceIfReady() error {
	r := l.rebalance
	if r == nil || l.inFlight != nil || (l.now.Before(r.deadline) && !l.dispatcher.HasWorkOnlyIn(r.assignment)) {
		return nil
	}
	l.rebalance = nil
	if err := l.commitNow(); err != nil {
		return err
	}
	lease, err := l.leaseManager.Reassign(r.assignment.Owned)
	if err != nil {
		return err
	}
	l.lease = lease
	l.machine.ApplyAssignment(lease.Store, lease.Assignment)
	l.dispatcher.ApplyAssignment()
	for _, w := range l.waits.listWaits() {
		if w.topic.ID != "" && !l.machine.Owns(w.topic.ID) {
			l.waits.removeWait(w)
			l.rejectRequest(w.from, w.id, ErrMoved)
		}
	}
	return l.catchUp()
}

func (l *Loop) catchUp() error {
	for {
		more := l.machine.CatchUp()
		l.processEffects()
		if !more {
			return nil
		}
		if err := l.commitNow(); err != nil {
			return err
		}
	}
}

// receiveOutboxMessages runs after a notification, and before any client's request. A client
// that has observed an effect therefore also observes the messages that the effect sent, such
// as the start of a run by an entity, as it would on a single node.
func (l *Loop) receiveOutboxMessages() {
	if l.lease.Assignment.IsComplete() {
		l.hasOutboxMessages = false
		return
	}
	isFromClient := func(r *protocol.Request) bool { return r.Id != 0 && r.GetTaskToken() == "" }
	hasClientRequest := slices.ContainsFunc(l.commands, func(c Command) bool {
		return slices.ContainsFunc(c.Requests, isFromClient)
	})
	for again := hasClientRequest || l.hasOutboxMessages; again; {
		l.hasOutboxMessages = l.machine.ReceiveOutboxMessages()
		l.processEffects()
		again = hasClientRequest && l.hasOutboxMessages && l.machine.UnflushedBytes() < maxUnflushedBytes
	}
}
