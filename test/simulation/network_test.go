package simulation

import (
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// caller is a connection to node. It implements eventloop.Caller.
type caller struct {
	node *node
	// incarnation is the one that a forwarded request is addressed to. Zero means any.
	incarnation uint64
	// senderIncarnation is that of the forwarding node. Zero means that the caller is not a peer.
	senderIncarnation uint64
	// onReply is called at the instant at which a reply leaves node.
	onReply func(*protocol.Reply)
}

func (c *caller) Origin() eventloop.Origin {
	return eventloop.Origin{Hub: protocol.DefaultHub, Incarnation: c.incarnation}
}

func (c *caller) IsStalled() bool { return false }

func (c *caller) Deliver(reply *protocol.Reply) {
	sim := c.node.sim
	if c.node.isDead {
		return
	}
	sim.addToDigest(uint64(reply.Code), uint64(reply.SizeVT()))
	if sim.trace != nil {
		sim.tracef("%v sends %.400v", c.node, reply)
	}
	c.onReply(reply)
	if reply.Code == 0 && !needsNoCommit(reply) && c.node.isFenced() {
		sim.reportViolation(noStaleRead, "%v is fenced, but sends %v", c.node, reply)
	}
}

func needsNoCommit(reply *protocol.Reply) bool {
	item := reply.GetWork()
	isOrchestrationTask := item != nil && item.GetActivityRequest() == nil && item.GetEntityRequestV2() == nil
	return reply.GetCredits() != nil || isOrchestrationTask
}

// send delivers a copy of request after delay, because the engine retains and modifies its requests.
func (c *caller) send(delay time.Duration, request *protocol.Request) {
	n, sim := c.node, c.node.sim
	data, err := request.MarshalVT()
	sim.checkNoError(err)
	received := new(protocol.Request)
	sim.checkNoError(received.UnmarshalVT(data))
	n.schedule(delay, func() {
		if sim.trace != nil {
			sim.tracef("%v receives %.400v", n, received)
		}
		n.refreshView(c.senderIncarnation, func(bool) {
			if sim.recordProbeIf(c.senderIncarnation != 0 && !n.view.HasPeer(c.senderIncarnation), senderRejected) {
				c.Deliver(protocol.NewReply(received.Id, nil, eventloop.ErrMoved))
				return
			}
			sim.recordProbeIf(received.IsRead() && n.isFenced(), fencedRead)
			n.submit(eventloop.Command{From: c, Requests: []*protocol.Request{received}})
		})
	})
}

func (c *caller) disconnect(delay time.Duration) {
	c.node.schedule(delay, func() { c.node.submit(eventloop.Command{From: c, Disconnects: true}) })
}

// connectToDestination returns a connection to the node that must apply request, according to the view of n.
func (n *node) connectToDestination(request *protocol.Request, onReply func(*protocol.Reply)) *caller {
	incarnation := n.view.GetDestination(request)
	if incarnation == cluster.LocalNode {
		return &caller{node: n, onReply: onReply}
	}
	return &caller{
		node:              n.sim.nodesByIncarnation[incarnation],
		incarnation:       incarnation,
		senderIncarnation: n.member.Incarnation,
		onReply:           onReply,
	}
}
