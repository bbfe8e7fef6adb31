package cluster

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// LocalNode stands for the node itself where a [View] otherwise returns a peer's incarnation.
const LocalNode uint64 = 0

// MaxViewRefreshes bounds the view updates that a request awaits while [View.IsOutdatedFor] holds, because a
// caller can invent an incarnation. One is too few: it may come from a heartbeat that began before the request.
const MaxViewRefreshes = 3

// View is a node's immutable snapshot of the membership, which may be stale. It identifies
// nodes by incarnation, so a node that reloads its state is a new node.
type View struct {
	self        storage.Member
	others      []storage.Member
	owners      []uint64 // the incarnation that holds each partition; zero for none
	latestEpoch uint64   // the highest epoch in any membership so far
}

// NewView returns a view without members.
func NewView(partitionCount int) *View { return &View{owners: make([]uint64, partitionCount)} }

// Update returns the view that follows v. self is the node's own lease, which overrides what
// membership says about its partitions. A nil membership keeps the peers of v.
func (v *View) Update(self storage.Member, membership *storage.Membership) *View {
	next := &View{self: self, others: v.others, owners: make([]uint64, len(v.owners)), latestEpoch: v.latestEpoch}
	if membership != nil {
		next.others = nil
		for _, member := range membership.Members {
			next.latestEpoch = max(next.latestEpoch, member.Epoch)
			if member.Name != self.Name {
				next.others = append(next.others, member)
			}
		}
	}
	for _, member := range next.others {
		next.setOwner(member)
	}
	next.setOwner(self)
	return next
}

func (v *View) setOwner(member storage.Member) {
	for _, partition := range member.Partitions {
		v.owners[partition] = member.Incarnation
	}
}

// GetPeers returns the other members, in the order of their names. The caller must not modify them.
func (v *View) GetPeers() []storage.Member { return v.others }

// HasPeer reports whether incarnation is another member's. A node rejects requests that any other
// incarnation forwards, because they may have been delayed for longer than a lease.
func (v *View) HasPeer(incarnation uint64) bool {
	return slices.ContainsFunc(v.others, func(m storage.Member) bool { return m.Incarnation == incarnation })
}

// IsOutdatedFor reports whether incarnation may have started after v was read from the store.
func (v *View) IsOutdatedFor(incarnation uint64) bool {
	return incarnation > v.latestEpoch && incarnation != v.self.Incarnation
}

// GetOwner returns the incarnation of the peer that holds partition, or [LocalNode] if no peer does.
func (v *View) GetOwner(partition int) uint64 {
	if owner := v.owners[partition]; owner != v.self.Incarnation {
		return owner
	}
	return LocalNode
}

// GetDestination returns the incarnation of the peer that must apply request: the issuer of its task token,
// or else the owner of its target. It returns [LocalNode] if that is no peer. The local event loop
// then applies the request, or rejects it if its partition has no owner.
func (v *View) GetDestination(request *protocol.Request) uint64 {
	if token := request.GetTaskToken(); token != "" {
		if issuer := dispatch.ParseIncarnation(token); v.HasPeer(issuer) {
			return issuer
		}
		return LocalNode
	}
	if id := request.GetTargetID(); id != "" && len(v.others) > 0 {
		return v.GetOwner(statemachine.GetPartition(id, len(v.owners)))
	}
	return LocalNode
}
