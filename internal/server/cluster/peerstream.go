package cluster

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

// A session's requests block while this many bytes are queued for one peer.
const maxSendQueueBytes = 16 << 20

// peerStream is a route's stream to one peer. If it fails, the peer requeues the
// tasks that it dispatched through it, so a lost result leaves no task assigned.
type peerStream struct {
	incarnation uint64
	sendQueue   *fifo.Queue[*protocol.Request]
	pendingIDs  map[uint64]bool // the requests that await a reply; guarded by route.mu
}

func (r *route) getOrOpenStream(p *peer) *peerStream {
	stream := r.streams[p]
	if stream == nil {
		stream = &peerStream{
			incarnation: p.incarnation,
			sendQueue:   fifo.New[*protocol.Request](maxSendQueueBytes),
			pendingIDs:  map[uint64]bool{},
		}
		r.streams[p] = stream
		go func() {
			err := r.runStream(p, stream)
			r.failStream(p, stream, err)
		}()
	}
	return stream
}

func (s *peerStream) sendRequest(request *protocol.Request) {
	if request.Id != 0 {
		s.pendingIDs[request.Id] = true
	}
	_ = s.sendQueue.Put(protocol.GetFramedSize(request), request) // if it is closed, failStream replies to pendingIDs
}

func (s *peerStream) sendOneWay(call protocol.Call) { s.sendRequest(&protocol.Request{Call: call}) }

// runStream returns when the stream fails or the session disconnects.
func (r *route) runStream(p *peer, stream *peerStream) error {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	conn, err := p.conn.Open(ctx, r.Origin().Hub)
	if err != nil {
		return err
	}
	go func() {
		transport.SendLoop(conn, stream.sendQueue)
		conn.Finish()
		time.AfterFunc(HeartbeatInterval, cancel) // in case the peer never closes the stream
	}()
	for {
		_ = r.session.WaitForCapacity() // a slow session applies back-pressure to the peer; a closed one does not
		replies, err := conn.Recv()
		if err != nil {
			return err
		}
		r.mu.Lock()
		for _, reply := range replies {
			if !stream.pendingIDs[reply.Id] {
				continue
			}
			if reply.GetWork() == nil && reply.GetCredits() == nil {
				delete(stream.pendingIDs, reply.Id)
			}
			r.handleReply(stream, reply)
		}
		r.mu.Unlock()
	}
}

// failStream removes stream, and replies to its pending requests with cause.
func (r *route) failStream(p *peer, stream *peerStream, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stream.sendQueue.Close()
	delete(r.streams, p)
	for id := range stream.pendingIDs {
		r.handleReply(stream, protocol.NewReply(id, nil, p.wrapError(cause)))
	}
}
