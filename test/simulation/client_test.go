package simulation

import (
	"errors"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// clientCall is a request that a client retries under one request id until it gets a reply.
type clientCall struct {
	sim          *simulator
	request      *protocol.Request
	callback     func(*protocol.Reply)
	attemptCount int
	isComplete   bool
}

// call passes callback the first reply to call that is not CodeUnavailable.
func (sim *simulator) call(call protocol.Call, callback func(*protocol.Reply)) {
	sim.activeClientCount++
	request := &protocol.Request{Id: 1, RequestId: fmt.Sprint("request", sim.nextID()), Call: call}
	c := &clientCall{sim: sim, request: request, callback: callback}
	c.sendAttempt()
}

// sendAttempt enters the cluster at a random node. That node forwards the
// request once, as for a session, or with retries, as for a unary call.
func (c *clientCall) sendAttempt() {
	sim := c.sim
	sim.recordProbeIf(c.attemptCount > 0, clientRetried)
	c.attemptCount++
	backOff := 1 << min(c.attemptCount, 7) * 10 * ms
	isAbandoned := false
	retry := func() {
		if !isAbandoned && !c.isComplete {
			isAbandoned = true
			sim.schedule(sim.randomDuration(backOff), c.sendAttempt)
		}
	}
	if len(sim.nodes) == 0 {
		retry()
		return
	}

	unary := &forwarder{entry: pickRandom(sim.random, sim.nodes...), request: c.request}
	unary.checkReply = sim.newReplyChecker(c.request)
	unary.onReply = func(reply *protocol.Reply) {
		sim.recordProbeIf(errors.Is(reply.Err(), eventloop.ErrMoved), misrouted)
		switch {
		case sim.injectFault(lostReply):
		case protocol.Code(reply.Code) == protocol.CodeUnavailable:
			unary.cancel()
			retry()
		case !isAbandoned && !c.isComplete:
			unary.cancel()
			c.complete(reply)
		}
	}
	session := unary.entry.connectToDestination(c.request, func(reply *protocol.Reply) {
		unary.checkReply(reply)
		unary.onReply(reply)
	})
	switch {
	case sim.injectFault(lostRequest):
	case sim.sharedStore != nil && sim.random.IntN(2) == 0:
		unary.start()
	case session.node.isDead:
		retry()
	default:
		session.send(sim.randomLatency(), c.request)
	}
	if sim.injectFault(repeatedRequest) {
		duplicate := *session
		duplicate.send(sim.randomDuration(pickRandom(sim.random, 20*ms, time.Second)), c.request)
	}
	sim.schedule(300*ms+4*backOff, func() {
		if !c.isComplete {
			unary.cancel()
			session.disconnect(sim.randomLatency())
			retry()
		}
	})
}

func (c *clientCall) complete(reply *protocol.Reply) {
	c.isComplete = true
	c.sim.schedule(c.sim.randomLatency(), func() {
		c.sim.activeClientCount--
		c.callback(reply)
	})
}

// callOnce makes one unary call without a request id through entry, as Microsoft's clients
// do. callback gets the reply, or nil after timeout.
func (sim *simulator) callOnce(entry *node, call protocol.Call, timeout time.Duration, callback func(*protocol.Reply)) {
	sim.activeClientCount++
	request := &protocol.Request{Id: 1, Call: call}
	unary := &forwarder{entry: entry, request: request, checkReply: sim.newReplyChecker(request)}
	unary.onReply = func(reply *protocol.Reply) {
		if !unary.isCancelled {
			unary.cancel()
			sim.activeClientCount--
			callback(reply)
		}
	}
	unary.start()
	sim.schedule(timeout, func() { unary.onReply(nil) })
}

// sendSignalsWithoutRequestID sends signals that the engine cannot deduplicate, so only a retry
// that is known to be safe may repeat them. Each applies at most once, and once if it is acknowledged.
func (sim *simulator) sendSignalsWithoutRequestID() {
	const signalCount = 4
	for range signalCount {
		sim.scheduleClientStep(20*(sim.latency+sim.commitTime), func() {
			if len(sim.nodes) == 0 {
				return
			}
			entityID, input := sim.pickAccount(), entry{sender: fmt.Sprint("unary", sim.nextID())}.String()
			expected := &expectedEntry{entityID: entityID, isOptional: true}
			sim.expectedEntries[input] = expected
			signal := &protocol.SignalEntityRequest{
				InstanceId: entityID,
				Name:       appendOperation,
				Input:      protocol.Optional(input),
			}
			entryNode := pickRandom(sim.random, sim.nodes...)
			sim.callOnce(entryNode, &protocol.Request_Signal{Signal: signal}, 2*time.Second, func(reply *protocol.Reply) {
				if !sim.recordProbeIf(reply == nil || reply.Code != 0, unsafeRetryOmitted) && !expected.isApplied {
					expected.isOptional = false
					sim.pendingEntryCount++
				}
			})
		})
	}
}
