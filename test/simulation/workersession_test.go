package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
)

const subscriptionID = 1

// workerSession subscribes a worker on every node. In a cluster it drives the worker's cluster.CreditPool.
type workerSession struct {
	sim           *simulator
	request       *protocol.GetWorkItemsRequest
	onTask        func(*task)
	credits       *cluster.CreditPool[*subscription]
	subscriptions []*subscription
	running       []*task
	isClosed      bool
}

// subscription is a worker's stream to one node. It delivers its messages in order.
type subscription struct {
	caller
	isClosed    bool
	lastArrival time.Duration
	// creditCounts is the credits granted less those returned, counted independently of the pool.
	creditCounts [dispatch.SlotKindCount]int32
}

// task is a work item, with the state of its node when it was dispatched.
type task struct {
	item             *protocol.WorkItem
	subscription     *subscription
	epoch            uint64
	isFromFencedNode bool
}

func newWorkerSession(sim *simulator, isSticky bool, onTask func(*task)) workerSession {
	slotCount := pickRandom[int32](sim.random, 1, 3, 100)
	request := &protocol.GetWorkItemsRequest{
		Sticky:                              isSticky,
		MaxConcurrentOrchestrationWorkItems: slotCount,
		MaxConcurrentActivityWorkItems:      slotCount,
		MaxConcurrentEntityWorkItems:        slotCount,
	}
	if sim.sharedStore != nil {
		request.SharedId = fmt.Sprint("worker", sim.nextID())
	}
	credits := cluster.NewCreditPool[*subscription](subscriptionID, request)
	return workerSession{sim: sim, request: request, onTask: onTask, credits: credits}
}

// nextDelay returns a latency with which a message arrives after all earlier ones.
func (s *subscription) nextDelay() time.Duration {
	sim := s.node.sim
	s.lastArrival = max(s.lastArrival, sim.now+sim.randomLatency())
	return s.lastArrival - sim.now
}

func (w *workerSession) connect(n *node) {
	if w.isClosed || n.isDead {
		return
	}
	s := &subscription{node: n}
	s.onReply = func(reply *protocol.Reply) { w.handleReply(s, reply) }
	w.subscriptions = append(w.subscriptions, s)
	w.credits.AddNode(s)
	s.send(s.nextDelay(), &protocol.Request{Id: subscriptionID, Call: &protocol.Request_Subscribe{Subscribe: w.request}})
}

// disconnect ends the subscription on n, and reconnects after a random delay.
func (w *workerSession) disconnect(n *node) {
	index := slices.IndexFunc(w.subscriptions, func(s *subscription) bool { return s.node == n })
	if index < 0 {
		return
	}
	s := w.subscriptions[index]
	w.subscriptions = slices.Delete(w.subscriptions, index, index+1)
	s.isClosed = true
	s.disconnect(s.nextDelay())
	w.sendGrants(w.credits.RemoveNode(s))
	w.sim.schedule(w.sim.randomDuration(300*ms), func() { w.connect(n) })
}

func (w *workerSession) close() {
	w.isClosed = true
	for len(w.subscriptions) > 0 {
		w.disconnect(w.subscriptions[0].node)
	}
}

func (w *workerSession) handleReply(s *subscription, reply *protocol.Reply) {
	switch item, credits := reply.GetWork(), reply.GetCredits(); {
	case s.isClosed:
	case item != nil && item.Request == nil: // a revocation, which a worker may ignore
	case item != nil:
		t := &task{item: item, subscription: s, epoch: s.node.member.Epoch, isFromFencedNode: s.node.isFenced()}
		w.sim.checkWork(item)
		w.running = append(w.running, t)
		w.checkSlots()
		w.onTask(t)
	case credits != nil:
		s.creditCounts[credits.SlotKind] -= credits.Count
		if s.creditCounts[credits.SlotKind] < 0 {
			w.sim.reportViolation(withinSlots, "%v returns more credits than it was granted", s.node)
		}
		w.sendGrants(w.credits.HandleCredits(s, credits))
	default:
		w.disconnect(s.node)
	}
}

func (w *workerSession) sendGrants(grants []cluster.Grant[*subscription]) {
	for _, grant := range grants {
		s := grant.Node
		s.creditCounts[grant.Credits.SlotKind] += grant.Credits.Count
		w.sim.recordProbeIf(grant.Credits.Contended, creditsContended)
		s.send(s.nextDelay(), &protocol.Request{Call: &protocol.Request_GrantCredits{GrantCredits: grant.Credits}})
	}
}

func (w *workerSession) releaseTask(t *task) {
	w.running = slices.DeleteFunc(w.running, func(other *task) bool { return other == t })
}

// checkSlots counts only activities, which never time out here. It omits
// those of earlier epochs, because a node drops the tasks of the partitions that it releases.
func (w *workerSession) checkSlots() {
	activityCount := 0
	for _, t := range w.running {
		if t.item.GetActivityRequest() != nil && !t.subscription.isClosed && t.epoch == t.subscription.node.member.Epoch {
			activityCount++
		}
	}
	if slotCount := int(w.request.MaxConcurrentActivityWorkItems); activityCount > slotCount {
		w.sim.reportViolation(withinSlots, "a worker with %d slots holds %d activities", slotCount, activityCount)
	}
}
