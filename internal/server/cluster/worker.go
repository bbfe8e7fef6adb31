package cluster

import (
	"cmp"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
)

// sharedWorker is a worker that is connected to this node and subscribed on every node. route.mu guards it.
type sharedWorker struct {
	route   *route
	id      uint64
	request *protocol.Request
	credits *CreditPool[*peerStream] // the nil stream is this node
	drained chan struct{}            // if non-nil, it is closed once no peer holds a credit
}

// subscribe rewrites request in place, into the subscription for the local event loop.
func (r *route) subscribe(view *publishedView, request *protocol.Request) {
	if request.Id == 0 || r.workers[request.Id] != nil {
		return // the event loop ignores a zero id, and rejects a duplicate
	}
	subscription := proto.CloneOf(cmp.Or(request.GetSubscribe(), new(protocol.GetWorkItemsRequest)))
	subscription.SharedId = rand.Text()
	request.Call = &protocol.Request_Subscribe{Subscribe: subscription}
	w := &sharedWorker{
		route:   r,
		id:      request.Id,
		request: request,
		credits: NewCreditPool[*peerStream](request.Id, subscription),
	}
	w.credits.AddNode(nil)
	r.workers[w.id] = w
	w.subscribeOnPeers(view)
}

func (w *sharedWorker) subscribeOnPeers(view *publishedView) {
	if w.credits.isDraining || w.route.cluster.isLeaving.Load() {
		return
	}
	for _, p := range view.peers {
		if stream := w.route.getOrOpenStream(p); w.credits.AddNode(stream) {
			stream.sendRequest(w.request)
		}
	}
}

// resubscribeWorkers subscribes each worker on the peers that are new, or whose stream has failed.
func (r *route) resubscribeWorkers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.workers {
		w.subscribeOnPeers(r.cluster.view.Load())
	}
}

// removePeer follows the end of the subscription on a peer. A sticky worker is
// told to cancel that peer's tasks before their slots are granted to other nodes.
func (w *sharedWorker) removePeer(stream *peerStream) {
	if w.request.GetSubscribe().Sticky {
		item := &protocol.WorkItem{RevokedToken: dispatch.TokenPrefix(stream.incarnation)}
		w.route.session.Deliver(&protocol.Reply{Id: w.id, Answer: &protocol.Reply_Work{Work: item}})
	}
	w.sendGrants(w.credits.RemoveNode(stream))
}

func (w *sharedWorker) sendGrants(grants []Grant[*peerStream]) {
	for _, grant := range grants {
		w.route.sendOneWay(grant.Node, &protocol.Request_GrantCredits{GrantCredits: grant.Credits})
	}
	w.signalIfDrained()
}

func (w *sharedWorker) signalIfDrained() {
	if w.drained != nil && !w.credits.hasCreditsOutside(nil) {
		close(w.drained)
		w.drained = nil
	}
}

// drainOnPeers also keeps peers from counting the worker's disconnection as a crash of its tasks.
func (w *sharedWorker) drainOnPeers() {
	w.credits.stopGranting()
	for _, stream := range w.credits.getNodes() {
		if stream != nil {
			stream.sendOneWay(&protocol.Request_Drain{Drain: w.id})
		}
	}
}

// drainWorkers returns a channel for each worker, which is closed once the worker holds no task of a peer.
func (r *route) drainWorkers() (drained []<-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.workers {
		w.drainOnPeers()
		w.drained = make(chan struct{})
		drained = append(drained, w.drained)
		w.signalIfDrained()
	}
	return drained
}

// unsubscribe follows the end of the subscription on this node.
func (w *sharedWorker) unsubscribe() {
	w.drainOnPeers()
	w.route.cancelRequest(w.id)
	w.route.sendOneWay(nil, &protocol.Request_Cancel{Cancel: w.id})
}
