package simulation

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// checkConvergence follows the last fault. The partitions must become balanced, and
// every node must then reach the owner of every account without a retry by the client.
func (sim *simulator) checkConvergence() {
	// A freeze can outlast a lease, and a crashed member is listed for another.
	timeout := 4 * storage.LeaseTime
	sim.advanceTime(cluster.HeartbeatInterval) // every running node renews its lease
	for deadline := sim.now + timeout; !sim.isBalanced() && sim.violation == nil; sim.advanceTime(100 * ms) {
		if sim.now > deadline {
			var members []storage.Member
			for _, n := range sim.nodes {
				members = append(members, n.member)
			}
			sim.reportViolation(clusterConverges, "%d partitions are unbalanced or not served after %v: %+v",
				sim.partitionCount, timeout, members)
		}
	}
	for _, n := range sim.nodes {
		for index := range accountCount {
			read := &protocol.GetEntityRequest{InstanceId: getAccountID(index), IncludeState: true}
			sim.callOnce(n, &protocol.Request_GetEntity{GetEntity: read}, 10*time.Second, func(reply *protocol.Reply) {
				if reply == nil || reply.Code != 0 {
					sim.reportViolation(requestsReachOwner, "a read of %s through %v returned {%v}",
						read.InstanceId, n, reply)
				}
			})
		}
	}
}

// isBalanced reports whether all nodes are serving, and hold all partitions in counts that differ by at most one.
func (sim *simulator) isBalanced() bool {
	if len(sim.nodes) != sim.nodeCount || len(sim.epochs) != sim.nodeCount {
		return false
	}
	var counts []int
	total := 0
	for _, n := range sim.nodes {
		if n.isFrozen || n.isLeaving || n.isFenced() || n.loop.Err() != nil {
			return false
		}
		counts = append(counts, len(n.member.Partitions))
		total += len(n.member.Partitions)
	}
	return total == sim.partitionCount && slices.Max(counts)-slices.Min(counts) <= 1
}
