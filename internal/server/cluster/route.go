package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// route connects one session to the whole cluster: to the local event loop, and by
// a peerStream to each peer that it needs. Requests keep their ids when they are forwarded.
type route struct {
	cluster *Cluster
	session *eventloop.Session

	mu         sync.Mutex
	streams    map[*peer]*peerStream
	workers    map[uint64]*sharedWorker // by subscription id
	broadcasts map[uint64]*broadcast    // by request id
}

// broadcast is a request that was sent to several nodes. The session gets localReply once all have replied.
type broadcast struct {
	pending    map[*peerStream]bool // the nil stream is this node
	localReply *protocol.Reply
}

func (b *broadcast) isWaitingFor(stream *peerStream) bool { return b != nil && b.pending[stream] }

// Connect returns a route from session to every node of the cluster.
func (c *Cluster) Connect(session *eventloop.Session) eventloop.Route {
	r := &route{
		cluster:    c,
		session:    session,
		streams:    map[*peer]*peerStream{},
		workers:    map[uint64]*sharedWorker{},
		broadcasts: map[uint64]*broadcast{},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes[r] = struct{}{}
	return r
}

func (c *Cluster) getRoutes() []*route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.routes))
}

// Submit implements [eventloop.Route].
func (r *route) Submit(ctx context.Context, requests []*protocol.Request) error {
	view := r.cluster.view.Load()
	r.mu.Lock()
	local := slices.DeleteFunc(requests, func(request *protocol.Request) bool { return !r.forwardRequest(view, request) })
	streams := slices.Collect(maps.Values(r.streams))
	r.mu.Unlock()

	if len(local) > 0 {
		if err := r.cluster.eventLoop.Submit(ctx, eventloop.Command{From: r, Requests: local}); err != nil {
			return err
		}
	}
	for _, stream := range streams {
		if stream.sendQueue.WaitForCapacity(ctx) != nil {
			return eventloop.ErrStopped
		}
	}
	return nil
}

// forwardRequest sends request to the peers that need it, and reports whether the local event loop does.
func (r *route) forwardRequest(view *publishedView, request *protocol.Request) (isLocal bool) {
	switch command := request.Command(); {
	case command.Access == protocol.AccessPeer: // only the route itself may send such a command
		request.Call = nil
	case command.Routing == protocol.RouteToSession:
		r.forwardSessionRequest(view, request)
	default:
		if destination := view.choosePeer(request); destination != nil {
			r.getOrOpenStream(destination).sendRequest(request)
			return false
		}
	}
	return true
}

// forwardSessionRequest forwards a request that concerns the whole session, and updates the session's subscriptions.
func (r *route) forwardSessionRequest(view *publishedView, request *protocol.Request) {
	if request.GetSubscribe() != nil {
		r.subscribe(view, request)
		return
	}
	if cancel, ok := request.Call.(*protocol.Request_Cancel); ok {
		r.cancelRequest(cancel.Cancel)
		return
	}
	if drain, ok := request.Call.(*protocol.Request_Drain); ok && r.workers[drain.Drain] != nil {
		r.workers[drain.Drain].credits.stopGranting()
	}
	r.broadcastRequest(request)
}

// broadcastRequest sends request on every open stream, so that it follows all earlier requests of the session.
func (r *route) broadcastRequest(request *protocol.Request) {
	if len(r.streams) == 0 || r.broadcasts[request.Id] != nil {
		return
	}
	b := &broadcast{pending: map[*peerStream]bool{nil: true}}
	for _, stream := range r.streams {
		b.pending[stream] = true
		stream.sendRequest(request)
	}
	if request.Id != 0 {
		r.broadcasts[request.Id] = b
	}
}

func (r *route) cancelRequest(id uint64) {
	delete(r.workers, id)
	for _, stream := range r.streams {
		if stream.pendingIDs[id] && !r.broadcasts[id].isWaitingFor(stream) {
			delete(stream.pendingIDs, id)
			stream.sendOneWay(&protocol.Request_Cancel{Cancel: id})
		}
	}
}

// sendOneWay sends a request that gets no reply on stream or, if that is nil, to the local event loop.
func (r *route) sendOneWay(stream *peerStream, call protocol.Call) {
	if stream != nil {
		stream.sendOneWay(call)
	} else {
		r.cluster.eventLoop.Enqueue(eventloop.Command{From: r, Requests: []*protocol.Request{{Call: call}}})
	}
}

// Origin implements [eventloop.Caller].
func (r *route) Origin() eventloop.Origin { return r.session.Origin() }

// Stalled implements [eventloop.Caller].
func (r *route) IsStalled() bool { return r.session.IsStalled() }

// Wake implements [eventloop.Route].
func (r *route) Wake() { r.cluster.eventLoop.Enqueue(eventloop.Command{}) }

// Deliver implements [eventloop.Caller].
func (r *route) Deliver(reply *protocol.Reply) {
	if reply.GetWork() != nil {
		r.session.Deliver(reply)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handleReply(nil, reply)
}

// handleReply takes a reply from stream or, if that is nil, from the local event loop.
func (r *route) handleReply(stream *peerStream, reply *protocol.Reply) {
	w, b := r.workers[reply.Id], r.broadcasts[reply.Id]
	if credits := reply.GetCredits(); credits != nil {
		if w != nil {
			w.sendGrants(w.credits.HandleCredits(stream, credits))
		}
		return
	}
	switch {
	case reply.GetWork() != nil:
	case w != nil && stream != nil:
		w.removePeer(stream) // the next heartbeat subscribes again
		return
	case w != nil:
		w.unsubscribe()
	case b.isWaitingFor(stream):
		delete(b.pending, stream)
		if stream == nil {
			b.localReply = reply
		}
		if len(b.pending) > 0 {
			return
		}
		delete(r.broadcasts, reply.Id)
		reply = b.localReply
	}
	r.session.Deliver(reply)
}

// Disconnect implements [eventloop.Route].
func (r *route) Disconnect() {
	r.mu.Lock()
	clear(r.workers)
	for _, stream := range r.streams {
		stream.sendQueue.Close()
	}
	r.mu.Unlock()
	r.cluster.eventLoop.Enqueue(eventloop.Command{From: r, Disconnects: true})

	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	delete(r.cluster.routes, r)
}
