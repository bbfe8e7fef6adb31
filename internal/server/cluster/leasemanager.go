package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

var errLeaseExpired = errors.New("lease expired: no renewal succeeded for " + storage.LeaseTime.String())

// leaseManager implements [eventloop.LeaseManager]. It sends the claims of a [LeaseState] to the store.
type leaseManager struct {
	cluster *Cluster

	mu    sync.Mutex
	state *LeaseState
	// ctx covers the incarnation's calls on the store. expiryTimer cancels it after storage.LeaseTime without
	// a renewal. Safety does not depend on that: it keeps a disconnected node from blocking its callers.
	ctx         context.Context
	cancel      context.CancelCauseFunc
	expiryTimer *time.Timer
}

func (l *leaseManager) getMember() storage.Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.GetMember()
}

func (l *leaseManager) handleRenewal(membership storage.Membership) RenewalResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := l.state.HandleRenewal(membership, l.cluster.isLeaving.Load())
	if result.IsRenewed {
		l.expiryTimer.Reset(storage.LeaseTime)
	}
	return result
}

// Acquire implements [eventloop.LeaseManager].
func (l *leaseManager) Acquire() (eventloop.Lease, error) {
	l.mu.Lock()
	if l.expiryTimer != nil {
		l.expiryTimer.Stop()
		l.cancel(nil)
	}
	ctx, cancel := context.WithCancelCause(l.cluster.ctx)
	l.ctx, l.cancel = ctx, cancel
	l.expiryTimer = time.AfterFunc(storage.LeaseTime, func() { cancel(errLeaseExpired) })
	claim := l.state.BuildAcquireClaim()
	l.mu.Unlock()
	return l.sendClaim(claim)
}

// Reassign implements [eventloop.LeaseManager].
func (l *leaseManager) Reassign(partitions []int) (eventloop.Lease, error) {
	l.mu.Lock()
	claim := l.state.BuildReassignClaim(partitions)
	l.mu.Unlock()
	return l.sendClaim(claim)
}

func (l *leaseManager) sendClaim(claim storage.Member) (eventloop.Lease, error) {
	c := l.cluster
	member, err := c.store.Claim(l.ctx, claim)
	if err != nil {
		return eventloop.Lease{}, err
	}
	l.mu.Lock()
	lease := l.state.RecordClaim(member, c.store.Leased(l.ctx, member))
	l.expiryTimer.Reset(storage.LeaseTime)
	l.mu.Unlock()

	c.publishView(nil)
	c.requestHeartbeat()
	c.log.Debug("partitions claimed", "count", len(member.Partitions), "epoch", member.Epoch)
	return lease, nil
}

// NotifyOutbox implements [eventloop.LeaseManager].
func (l *leaseManager) NotifyOutbox(partitions []int) {
	view := l.cluster.view.Load()
	for _, partition := range partitions {
		if owner := view.peers[view.GetOwner(partition)]; owner != nil {
			owner.notifyOutboxChanged()
		}
	}
}
