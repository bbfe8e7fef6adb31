package cluster

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// prepareJoin precedes a node's first claim. It rejects a node that could not reach a member, or be reached by one.
func (c *Cluster) prepareJoin(self storage.Member) error {
	// A crashed member is listed until its lease expires.
	deadline := time.Now().Add(storage.LeaseTime + HeartbeatInterval)
	for {
		isOverdue := time.Now().After(deadline)
		membership, err := c.renewLease()
		if err != nil {
			return err
		}
		index := slices.IndexFunc(membership.Members, func(m storage.Member) bool { return hasLoopbackConflict(self, m) })
		if index < 0 {
			return c.removePredecessor(self, membership)
		}
		if isOverdue {
			other := membership.Members[index]
			return fmt.Errorf("this node (%s on host %q) and a running node (%s on host %q) are on different machines, "+
				"so neither can use a loopback address: set listen and advertise addresses that the other nodes can reach",
				self.Address, self.Host, other.Address, other.Host)
		}
		time.Sleep(HeartbeatInterval / 4)
	}
}

// hasLoopbackConflict reports whether a and b are on different hosts, and either has a loopback address.
func hasLoopbackConflict(a, b storage.Member) bool {
	return a.Host != b.Host && a.Host != "" && b.Host != "" && (isLoopback(a.Address) || isLoopback(b.Address))
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// removePredecessor saves a restarted node the wait for its previous lease to expire. This
// process has bound the port, so a member with the same host and address has exited.
func (c *Cluster) removePredecessor(self storage.Member, membership storage.Membership) error {
	for _, member := range membership.Members {
		if member.Address == self.Address && member.Host == self.Host && self.Host != "" {
			if err := c.store.RemoveMember(c.ctx, member.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
