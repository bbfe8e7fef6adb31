package cluster

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	// HeartbeatInterval is the time between regular renewals of a node's lease.
	HeartbeatInterval = time.Second
	// minHeartbeatGap separates heartbeats, however often they are requested.
	minHeartbeatGap = 10 * time.Millisecond
)

// runHeartbeats renews the lease and applies the membership until c.ctx ends.
// Notifications only make a heartbeat earlier, so nothing depends on their delivery.
func (c *Cluster) runHeartbeats() {
	ticker := time.NewTicker(HeartbeatInterval)
	defer ticker.Stop()
	wasFailing := false
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.heartbeatRequests:
		case <-ticker.C:
			c.eventLoop.Enqueue(eventloop.NewLeaseCheckCommand())
		}
		membership, err := c.renewLease()
		if err == nil {
			c.applyMembership(membership)
		} else if !wasFailing && c.ctx.Err() == nil {
			c.log.Warn("node cannot renew its lease; retrying", "cause", err)
		}
		wasFailing = err != nil
		time.Sleep(minHeartbeatGap)
	}
}

func (c *Cluster) requestHeartbeat() {
	select {
	case c.heartbeatRequests <- struct{}{}:
	default:
	}
}

func (c *Cluster) renewLease() (storage.Membership, error) {
	ctx, cancel := context.WithTimeout(c.ctx, storage.LeaseTime-HeartbeatInterval)
	defer cancel()
	name := c.leaseManager.getMember().Name
	sentAt := time.Now()
	membership, err := c.store.Renew(ctx, name)
	if err == nil {
		c.clock.synchronize(sentAt, membership.Now, time.Now())
	}
	return membership, err
}

func (c *Cluster) applyMembership(membership storage.Membership) {
	view := c.publishView(&membership)
	for _, r := range c.getRoutes() {
		r.resubscribeWorkers()
	}
	result := c.leaseManager.handleRenewal(membership)
	for _, command := range result.Commands {
		c.eventLoop.Enqueue(command)
	}
	if result.NotifyPeers {
		for _, p := range view.peers {
			p.notifyMembersChanged()
		}
	}
}
