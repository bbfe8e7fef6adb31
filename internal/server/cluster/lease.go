package cluster

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// LeaseState decides what a node claims from the store, and what follows from each renewal of
// its lease. It does no I/O and is not safe for concurrent use.
type LeaseState struct {
	partitionCount int
	member         storage.Member
	announcedEpoch uint64 // the last epoch that peers were notified of
}

// NewLeaseState returns the state of a member that has claimed nothing yet.
func NewLeaseState(member storage.Member, partitionCount int) *LeaseState {
	return &LeaseState{partitionCount: partitionCount, member: member}
}

// GetMember returns the result of the last successful claim. The store may have removed that member since.
func (s *LeaseState) GetMember() storage.Member { return s.member }

// BuildAcquireClaim returns the claim that starts a new incarnation. It requests the current
// partitions, so the node keeps those that no other node has taken meanwhile.
func (s *LeaseState) BuildAcquireClaim() storage.Member {
	claim := s.member
	claim.Incarnation = 0
	return claim
}

// BuildReassignClaim returns the claim for partitions within the current incarnation. The store
// rejects it with [storage.ErrFenced] if that has ended, because the node's cache may then be stale.
func (s *LeaseState) BuildReassignClaim(partitions []int) storage.Member {
	claim := s.member
	claim.Partitions = partitions
	return claim
}

// RecordClaim stores the member that a claim returned, and builds the event loop's lease.
// leasedStore is the result of [storage.Shared.Leased] for that member.
func (s *LeaseState) RecordClaim(member storage.Member, leasedStore storage.Store) eventloop.Lease {
	s.member = member
	return eventloop.Lease{
		Store:       leasedStore,
		Incarnation: member.Incarnation,
		Assignment: statemachine.PartitionAssignment{
			Partitions: s.partitionCount,
			Owned:      member.Partitions,
			Epoch:      member.Epoch,
		},
	}
}

// RenewalResult is what a node must do after a renewal.
type RenewalResult struct {
	// IsRenewed is false if the store no longer lists the member.
	IsRenewed bool
	// Commands go to the node's event loop.
	Commands []eventloop.Command
	// NotifyPeers is true once for each epoch: peers must be told that the membership has changed.
	NotifyPeers bool
}

// HandleRenewal takes the membership that [storage.Shared.Renew] returned. A node that is leaving never rebalances.
func (s *LeaseState) HandleRenewal(membership storage.Membership, isLeaving bool) RenewalResult {
	index := slices.IndexFunc(membership.Members, func(m storage.Member) bool { return m.Name == s.member.Name })
	if index < 0 {
		// The check fails with ErrFenced, upon which the event loop acquires a new lease.
		return RenewalResult{Commands: []eventloop.Command{eventloop.NewLeaseCheckCommand()}}
	}
	stored := membership.Members[index]
	result := RenewalResult{IsRenewed: true, NotifyPeers: stored.Epoch != s.announcedEpoch}
	s.announcedEpoch = stored.Epoch

	assignment := balancePartitions(membership.Members, s.partitionCount)[index]
	if !isLeaving && !slices.Equal(assignment, stored.Partitions) {
		result.Commands = append(result.Commands, eventloop.NewRebalanceCommand(assignment))
	}
	return result
}
