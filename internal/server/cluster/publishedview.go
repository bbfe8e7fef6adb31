package cluster

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// publishedView is an immutable [View] with a connection to each of its peers.
type publishedView struct {
	*View
	peers    map[uint64]*peer // by incarnation
	replaced chan struct{}    // closed when the next view is published
}

// publishView replaces the view with one of the node's own lease and membership. With
// a nil membership the peers stay. It connects to new peers and disconnects from removed ones.
func (c *Cluster) publishView(membership *storage.Membership) *publishedView {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.view.Load()
	view := &publishedView{
		View:     previous.Update(c.leaseManager.getMember(), membership),
		peers:    map[uint64]*peer{},
		replaced: make(chan struct{}),
	}
	for _, member := range view.GetPeers() {
		p := previous.peers[member.Incarnation]
		if p == nil {
			p = c.newPeer(member)
		}
		view.peers[member.Incarnation] = p
	}
	for incarnation, p := range previous.peers {
		if !view.HasPeer(incarnation) {
			p.cancel()
		}
	}
	c.view.Store(view)
	close(previous.replaced)
	return view
}

// refreshView returns a view that is recent enough to show whether incarnation is
// a member, unless ctx ends or [MaxViewRefreshes] is reached first.
func (c *Cluster) refreshView(ctx context.Context, incarnation uint64) *publishedView {
	view := c.view.Load()
	for i := 0; i < MaxViewRefreshes && view.IsOutdatedFor(incarnation) && ctx.Err() == nil; i++ {
		c.requestHeartbeat()
		view = c.waitForNextView(ctx, view, HeartbeatInterval)
	}
	return view
}

// waitForNextView returns the current view once view is replaced, timeout elapses or ctx ends.
func (c *Cluster) waitForNextView(ctx context.Context, view *publishedView, timeout time.Duration) *publishedView {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-view.replaced:
	case <-timer.C:
	case <-ctx.Done():
	}
	return c.view.Load()
}

// choosePeer returns the peer that must apply request, or nil for this node. A start
// without an instance id first gets a request id, from which the instance id is derived.
func (v *publishedView) choosePeer(request *protocol.Request) *peer {
	if start := request.GetStart(); start != nil && start.InstanceId == "" && request.RequestId == "" {
		request.RequestId = uuid.NewString()
	}
	return v.peers[v.GetDestination(request)]
}
