package simulation

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

var errInjected = errors.New("injected fault")

// Acquire implements eventloop.LeaseManager.
func (n *node) Acquire() (eventloop.Lease, error) {
	sim := n.sim
	sim.resetRateCheck()
	if sim.sharedStore != nil {
		n.releasedPartitions = nil
		return n.sendClaim(n.lease.BuildAcquireClaim())
	}
	n.member.Incarnation = uint64(sim.nextID())
	sim.nodesByIncarnation[n.member.Incarnation] = n
	return eventloop.Lease{Store: faultyStore{Store: sim.exclusiveStore, node: n}, Incarnation: n.member.Incarnation}, nil
}

// Reassign implements eventloop.LeaseManager.
func (n *node) Reassign(partitions []int) (eventloop.Lease, error) {
	n.sim.recordProbe(reassigned)
	previous := n.member
	lease, err := n.sendClaim(n.lease.BuildReassignClaim(partitions))
	if err == nil {
		n.recordHandover(previous)
	}
	return lease, err
}

// NotifyOutbox implements eventloop.LeaseManager.
func (n *node) NotifyOutbox(partitions []int) {
	for _, partition := range partitions {
		if owner := n.sim.nodesByIncarnation[n.view.GetOwner(partition)]; owner != nil && !n.isDead {
			owner.deliverNotification(func() { owner.submit(eventloop.Command{OutboxChanged: true}) })
		}
	}
}

func (n *node) sendClaim(claim storage.Member) (eventloop.Lease, error) {
	sim := n.sim
	if sim.injectFault(failedClaim) {
		return eventloop.Lease{}, errInjected
	}
	member, err := sim.sharedStore.Claim(context.Background(), claim)
	if errors.Is(err, storage.ErrFenced) {
		return eventloop.Lease{}, err
	}
	sim.checkNoError(err)
	sim.epochs[member.Name] = member.Epoch
	sim.nodesByIncarnation[member.Incarnation] = n
	sim.tracef("%v claims partitions=%v incarnation=%d epoch=%d", n, member.Partitions, member.Incarnation, member.Epoch)
	if sim.injectFault(uncertainClaim) {
		return eventloop.Lease{}, errInjected
	}
	n.member = member
	store := faultyStore{Store: sim.sharedStore.Leased(context.Background(), member), node: n}
	lease := n.lease.RecordClaim(member, prefetchingStore{store})
	n.updateView(nil)
	n.requestHeartbeat()
	return lease, nil
}

// recordHandover records the states in which the change from previous to
// n.member could reorder messages or expose a stale cache.
func (n *node) recordHandover(previous storage.Member) {
	sim := n.sim
	for _, partition := range previous.Partitions {
		if !slices.Contains(n.member.Partitions, partition) {
			n.releasedPartitions = append(n.releasedPartitions, partition)
		}
	}
	isAcquired := func(partition int) bool {
		return slices.Contains(n.member.Partitions, partition) && !slices.Contains(previous.Partitions, partition)
	}
	sim.recordProbeIf(slices.ContainsFunc(n.releasedPartitions, isAcquired), partitionReacquired)
	outbox := storage.Range{Start: string(rune(storage.OutboxTable)), End: string(rune(storage.OutboxTable + 1))}
	sim.checkNoError(sim.reader.Scan(outbox, func(key, value []byte) bool {
		var message protocol.Message
		sim.checkNoError(message.UnmarshalVT(value))
		isOwn := binary.BigEndian.Uint64(key[1:])>>storage.EpochShift == previous.Epoch
		partition := statemachine.GetPartition(message.Target, sim.partitionCount)
		return !sim.recordProbeIf(isOwn && isAcquired(partition), outboxTargetAcquired)
	}))
}

// isFenced reports whether the store has ended the node's lease. The node may not have noticed.
func (n *node) isFenced() bool {
	return n.sim.sharedStore != nil && n.sim.epochs[n.member.Name] != n.member.Epoch
}

// evict removes the node's member from the store, and notifies all nodes.
func (n *node) evict() {
	sim := n.sim
	sim.tracef("%v is evicted", n)
	sim.checkNoError(sim.sharedStore.RemoveMember(context.Background(), n.member.Name))
	sim.resetRateCheck()
	delete(sim.epochs, n.member.Name)
	for _, other := range sim.nodes {
		other.deliverNotification(other.requestHeartbeat)
	}
}
