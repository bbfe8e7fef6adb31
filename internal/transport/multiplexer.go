package transport

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

// Callers block while this many bytes are queued for sending.
const sendQueueBytes = 16 << 20

// multiplexer shares one pipe among many callers, and matches replies to requests by id. It ends with the pipe.
type multiplexer struct {
	pipe        Pipe
	sendQueue   *fifo.Queue[*protocol.Request]
	maxBytes    int // zero until the reply to the first hello
	dedupWindow time.Duration
	closed      atomic.Bool

	mu        sync.Mutex
	lastID    uint64
	listeners map[uint64]listener
	cause     error
}

// listener awaits either the one reply to a request, or a subscription's work.
type listener struct {
	reply   chan *protocol.Reply
	sub     *streamSubscription
	deliver func(*protocol.WorkItem)
}

func newMultiplexer(pipe Pipe) *multiplexer {
	m := &multiplexer{
		pipe:      pipe,
		sendQueue: fifo.New[*protocol.Request](sendQueueBytes),
		listeners: map[uint64]listener{},
	}
	go SendLoop(pipe, m.sendQueue)
	go m.receiveLoop()
	return m
}

func (m *multiplexer) isUsable() bool { return m != nil && !m.closed.Load() }

func (m *multiplexer) call(ctx context.Context, r *protocol.Request) (*protocol.Reply, error) {
	replies := make(chan *protocol.Reply, 1)
	id, err := m.send(ctx, r, listener{reply: replies})
	if err != nil {
		return nil, err
	}
	select {
	case reply := <-replies:
		if reply == nil {
			return nil, m.cause
		}
		return reply, reply.Err()
	case <-ctx.Done():
		m.cancelRequest(id)
		return nil, ctx.Err()
	}
}

func (m *multiplexer) send(ctx context.Context, r *protocol.Request, l listener) (id uint64, err error) {
	const idBytes = 11
	size := protocol.GetFramedSize(r) + idBytes
	if m.maxBytes > 0 { // one oversized message would end the stream for all callers
		if err := protocol.CheckBytes("the message", size, m.maxBytes); err != nil {
			return 0, protocol.NewInvalidError(err)
		}
	}
	if err := cmp.Or(ctx.Err(), m.sendQueue.WaitForCapacity(ctx)); err != nil {
		return 0, err
	}
	m.mu.Lock()
	if m.cause != nil {
		defer m.mu.Unlock()
		return 0, m.cause
	}
	m.lastID++
	id = m.lastID
	m.listeners[id] = l
	m.mu.Unlock()
	// A copy, because an embedded engine may still reference the previous attempt.
	m.enqueue(size, &protocol.Request{Id: id, RequestId: r.RequestId, Call: r.Call})
	return id, nil
}

// enqueue ignores a closed queue, since close has notified every listener.
func (m *multiplexer) enqueue(size int, r *protocol.Request) { _ = m.sendQueue.Put(size, r) }

// sendResult does not wait for capacity, since a worker's results are bounded by its slots.
func (m *multiplexer) sendResult(r *protocol.Request) {
	size := protocol.GetFramedSize(r)
	if result := r.GetCompleteActivity(); size > m.maxBytes && result != nil {
		result.SpeculativeResult = nil // each of the two may fit by itself
		size = protocol.GetFramedSize(r)
	}
	if size > m.maxBytes {
		r, size = protocol.NewOversizedRequest(r.GetTaskToken(), size), 0
	}
	m.enqueue(size, r)
}

func (m *multiplexer) cancelRequest(id uint64) {
	m.mu.Lock()
	delete(m.listeners, id)
	m.mu.Unlock()
	m.enqueue(0, &protocol.Request{Call: &protocol.Request_Cancel{Cancel: id}})
}

// SendLoop sends the requests of queue in batches, until queue is closed and empty, or pipe fails.
func SendLoop(pipe Pipe, queue *fifo.Queue[*protocol.Request]) {
	var batch []*protocol.Request
	for open := true; open; {
		<-queue.Ready()
		runtime.Gosched() // callers that are about to send join this batch, which saves a system call at both ends
		batch, open = queue.Take(batch)
		if len(batch) > 0 && pipe.Send(batch) != nil {
			return // Recv reports the cause
		}
	}
}

func (m *multiplexer) receiveLoop() {
	for {
		replies, err := m.pipe.Recv()
		if err != nil {
			m.close(err)
			return
		}
		m.mu.Lock()
		for _, reply := range replies {
			m.routeReply(reply)
		}
		m.mu.Unlock()
	}
}

func (m *multiplexer) routeReply(reply *protocol.Reply) {
	l, ok := m.listeners[reply.Id]
	switch {
	case !ok:
	case l.sub == nil:
		delete(m.listeners, reply.Id)
		l.reply <- reply
	case reply.Code == uint32(protocol.CodeOK):
		l.deliver(reply.GetWork())
	default:
		delete(m.listeners, reply.Id)
		l.sub.ended <- reply.Err()
	}
}

func (m *multiplexer) close(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cause != nil {
		return
	}
	m.cause = cause
	m.closed.Store(true)
	m.sendQueue.Close()
	m.pipe.Close()
	for _, l := range m.listeners {
		if l.sub != nil {
			l.sub.ended <- cause
		} else {
			close(l.reply)
		}
	}
	clear(m.listeners)
}
