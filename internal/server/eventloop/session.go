package eventloop

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

// Thresholds on the bytes of a session's unread replies.
const (
	blockRequestsBytes = 16 << 20 // Send blocks
	shedRepliesBytes   = 64 << 20 // large replies are replaced with errBacklog
	stopDispatchBytes  = 64 << 20 // no more tasks are dispatched

	replyOverhead = 512 // a decoded reply is larger than its bytes
)

var errBacklog = protocol.NewError(protocol.CodeUnavailable, "too many large replies are waiting to be read; try again")

// shedIfOverloaded replaces a large reply with errBacklog if backlog is too large, and returns the reply
// and its size. Only reads and entity calls have large replies, and both can be repeated.
func shedIfOverloaded(reply *protocol.Reply, bytes, backlog int) (*protocol.Reply, int) {
	const large = 16 << 10
	if bytes > large && backlog > shedRepliesBytes && reply.GetWork() == nil {
		return protocol.NewReply(reply.Id, nil, errBacklog), 0
	}
	return reply, bytes
}

// Route forwards one caller's requests to the loops that apply them.
type Route interface {
	// Submit forwards requests in order, once there is capacity. It retains the slice.
	Submit(context.Context, []*protocol.Request) error
	// Wake signals that the caller is no longer stalled.
	Wake()
	// Disconnect ends the caller's waits and subscriptions.
	Disconnect()
}

// Session is a bidirectional connection, with many requests in flight and replies in any order.
type Session struct {
	origin      Origin
	route       Route
	ctx         context.Context
	cancel      context.CancelFunc
	replies     *fifo.Queue[*protocol.Reply]
	lastBatch   []*protocol.Reply
	unreadBytes atomic.Int64 // the bytes in replies

	// Close waits for a Send in progress, so that no wait is added after the caller has left.
	sendMutex sync.Mutex
}

// NewSession opens a session on the route that connect returns.
// Once ctx ends the session carries nothing more, but Close must still be called.
func NewSession(ctx context.Context, origin Origin, connect func(*Session) Route) *Session {
	s := &Session{origin: origin, replies: fifo.New[*protocol.Reply](blockRequestsBytes)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, s.replies.Close)
	s.route = connect(s)
	return s
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Origin implements Caller.
func (s *Session) Origin() Origin { return s.origin }

// Deliver implements Caller.
func (s *Session) Deliver(reply *protocol.Reply) {
	reply, bytes := shedIfOverloaded(reply, reply.SizeVT(), int(s.unreadBytes.Load()))
	s.unreadBytes.Add(int64(bytes))
	_ = s.replies.Put(bytes+replyOverhead, reply) // a closed session needs no reply
}

// IsStalled implements Caller.
func (s *Session) IsStalled() bool { return s.unreadBytes.Load() > stopDispatchBytes }

// Send submits requests in order, and retains the slice. It blocks while the engine or the session's reader is behind.
func (s *Session) Send(requests []*protocol.Request) error {
	s.sendMutex.Lock()
	defer s.sendMutex.Unlock()
	if err := s.WaitForCapacity(); err != nil || len(requests) == 0 {
		return err
	}
	return s.route.Submit(s.ctx, requests)
}

// WaitForCapacity waits while the session's reader is behind.
func (s *Session) WaitForCapacity() error {
	if cmp.Or(s.replies.WaitForCapacity(s.ctx), s.ctx.Err()) != nil {
		return ErrStopped
	}
	return nil
}

// Recv waits for replies. The slice is valid until the next call.
func (s *Session) Recv() ([]*protocol.Reply, error) {
	for {
		var open bool
		if s.lastBatch, open = s.replies.Take(s.lastBatch); len(s.lastBatch) > 0 {
			if s.unreadBytes.Swap(0) > stopDispatchBytes {
				s.route.Wake()
			}
			return s.lastBatch, nil
		}
		if !open {
			return nil, ErrStopped
		}
		<-s.replies.Ready()
	}
}

// Close ends the session's waits, and releases its tasks for redelivery to other workers.
func (s *Session) Close() {
	s.cancel()
	s.sendMutex.Lock()
	defer s.sendMutex.Unlock()
	s.route.Disconnect()
}
