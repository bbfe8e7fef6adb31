package simulation

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// forwarder drives a cluster.ForwardedCall with one request on its entry node, as Cluster.Call does.
type forwarder struct {
	entry   *node
	request *protocol.Request
	// checkReply gets the reply to each attempt as it leaves its node, and onReply the call's result.
	checkReply, onReply func(*protocol.Reply)

	call        *cluster.ForwardedCall
	connection  *caller // of the attempt in flight, or nil
	isCancelled bool
}

func (f *forwarder) start() {
	f.call = cluster.NewForwardedCall(f.request)
	f.entry.schedule(f.entry.sim.randomLatency(), f.sendAttempt)
}

func (f *forwarder) sendAttempt() {
	sim := f.entry.sim
	issuerIncarnation := dispatch.ParseIncarnation(f.request.GetTaskToken())
	f.entry.refreshView(issuerIncarnation, func(isViewCurrent bool) {
		if f.isCancelled {
			return
		}
		request := f.call.BuildAttempt(f.call.GetPendingIndexes())[0]
		var connection *caller
		connection = f.entry.connectToDestination(request, func(reply *protocol.Reply) {
			f.checkReply(reply)
			f.entry.schedule(sim.randomLatency(), func() {
				if f.connection == connection { // after a failure, an event loop may reply twice
					f.finishAttempt(reply, nil)
				}
			})
		})
		if issuerIncarnation != 0 && isViewCurrent {
			sim.checkResultDestination(issuerIncarnation, connection.node)
		}
		if connection.node.isDead { // the connection is refused, so nothing is sent
			f.finishAttempt(nil, eventloop.ErrMoved)
			return
		}
		f.connection = connection
		connection.send(sim.randomLatency(), request)
	})
}

func (f *forwarder) finishAttempt(reply *protocol.Reply, err error) {
	f.connection = nil
	f.call.RecordReplies([]int{0}, []*protocol.Reply{reply}, err)
	if f.entry.sim.recordProbeIf(f.call.BeginRetry(f.entry.loop.Err()), forwardRetried) {
		f.entry.waitForNextView(cluster.RetryInterval, f.sendAttempt)
	} else {
		f.onReply(f.call.GetReplies()[0])
	}
}

// cancel ends the call without a reply. An attempt in flight may still be applied.
func (f *forwarder) cancel() {
	f.isCancelled = true
	if f.connection != nil {
		f.connection.disconnect(f.entry.sim.randomLatency())
		f.connection = nil
	}
}

// checkResultDestination requires a task result to go to the incarnation that issued its token, while that has a lease.
func (sim *simulator) checkResultDestination(issuerIncarnation uint64, destination *node) {
	issuer := sim.nodesByIncarnation[issuerIncarnation]
	if issuer.member.Incarnation == issuerIncarnation && !issuer.isFenced() && destination != issuer {
		sim.reportViolation(requestsReachOwner, "a result for a task of %v is routed to %v", issuer, destination)
	}
}
