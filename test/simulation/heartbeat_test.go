package simulation

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

func (n *node) scheduleRegularHeartbeat() {
	n.schedule(cluster.HeartbeatInterval, func() {
		n.submit(eventloop.NewLeaseCheckCommand())
		n.runHeartbeat()
		n.scheduleRegularHeartbeat()
	})
}

// requestHeartbeat schedules an early heartbeat, unless one is pending.
func (n *node) requestHeartbeat() {
	if n.isHeartbeatRequested {
		return
	}
	n.isHeartbeatRequested = true
	n.schedule(n.sim.randomDuration(10*ms), func() {
		n.isHeartbeatRequested = false
		n.runHeartbeat()
	})
}

func (n *node) runHeartbeat() {
	sim := n.sim
	if sim.injectFault(failedRenewal) {
		return
	}
	membership, err := sim.sharedStore.Renew(context.Background(), n.member.Name)
	sim.checkNoError(err)
	sim.observeMembership(membership)

	n.updateView(&membership)
	result := n.lease.HandleRenewal(membership, n.isLeaving)
	for _, command := range result.Commands {
		n.submit(command)
	}
	if result.NotifyPeers {
		for _, member := range n.view.GetPeers() {
			peer := sim.nodesByIncarnation[member.Incarnation]
			peer.deliverNotification(peer.requestHeartbeat)
		}
	}
}

// observeMembership follows each renewal, which may have removed expired members.
func (sim *simulator) observeMembership(membership storage.Membership) {
	if len(membership.Members) < len(sim.epochs) {
		sim.resetRateCheck()
	}
	clear(sim.epochs)
	for _, member := range membership.Members {
		sim.epochs[member.Name] = member.Epoch
	}
}

// deliverNotification runs callback on the node, unless the notification is lost.
func (n *node) deliverNotification(callback func()) {
	switch sim := n.sim; {
	case sim.injectFault(lostNotification):
	case sim.injectFault(lateNotification):
		n.schedule(sim.randomDuration(500*ms), callback)
	default:
		n.schedule(sim.randomLatency(), callback)
	}
}

func (n *node) updateView(membership *storage.Membership) {
	n.view = n.view.Update(n.lease.GetMember(), membership)
	for _, waiter := range n.viewWaiters {
		n.schedule(0, waiter)
	}
	n.viewWaiters = nil
}

// waitForNextView runs callback once, at the next update of the view or after timeout.
func (n *node) waitForNextView(timeout time.Duration, callback func()) {
	hasRun := false
	waiter := func() {
		if !hasRun {
			hasRun = true
			callback()
		}
	}
	n.viewWaiters = append(n.viewWaiters, waiter)
	n.schedule(timeout, waiter)
}

// refreshView runs callback once the view shows whether incarnation is a member.
// isCurrent is false if the node used up cluster.MaxViewRefreshes first.
func (n *node) refreshView(incarnation uint64, callback func(isCurrent bool)) {
	refreshCount := 0
	var check func()
	check = func() {
		if refreshCount == cluster.MaxViewRefreshes || !n.view.IsOutdatedFor(incarnation) {
			callback(refreshCount < cluster.MaxViewRefreshes)
			return
		}
		refreshCount++
		n.sim.recordProbe(viewRefreshed)
		n.requestHeartbeat()
		n.waitForNextView(cluster.HeartbeatInterval, check)
	}
	check()
}
