package transport

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// streamConn is a Conn over a pipe: a gRPC stream, or the embedded engine itself.
type streamConn struct {
	open        Opener
	hub         string
	current     atomic.Pointer[multiplexer]
	connectLock chan struct{} // a mutex whose acquisition a context can cancel
	closed      bool          // guarded by connectLock
}

// NewStreamConn returns a Conn that is connected to hub through a pipe from open.
func NewStreamConn(ctx context.Context, open Opener, hub string) (Conn, error) {
	s := &streamConn{open: open, hub: hub, connectLock: make(chan struct{}, 1)}
	if _, err := s.connect(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// connect returns the current multiplexer, and opens a new pipe if the last one has failed.
func (s *streamConn) connect(ctx context.Context) (*multiplexer, error) {
	if m := s.current.Load(); m.isUsable() {
		return m, nil
	}
	select {
	case s.connectLock <- struct{}{}:
		defer func() { <-s.connectLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, ErrClosed
	}
	if m := s.current.Load(); m.isUsable() {
		return m, nil
	}
	pipe, err := s.open(ctx, s.hub)
	if err != nil {
		return nil, err
	}
	m := newMultiplexer(pipe)
	reply, err := m.call(ctx, protocol.NewHelloRequest())
	if err != nil {
		m.close(err)
		return nil, err
	}
	m.maxBytes = int(reply.GetServerInfo().GetMaxMessageBytes())
	m.dedupWindow = reply.GetServerInfo().GetDedupWindow().AsDuration()
	s.current.Store(m)
	return m, nil
}

func (s *streamConn) Do(ctx context.Context, r *protocol.Request) (*protocol.Reply, error) {
	m, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return m.call(ctx, r)
}

func (s *streamConn) Report(r *protocol.Request) error {
	s.current.Load().sendResult(r)
	return nil
}

func (s *streamConn) SupportsExtensions() bool { return true }

func (s *streamConn) DedupWindow() time.Duration { return s.current.Load().dedupWindow }

func (s *streamConn) IsSticky() bool { return true }

func (s *streamConn) Close() {
	s.connectLock <- struct{}{}
	defer func() { <-s.connectLock }()
	s.closed = true
	s.current.Load().close(ErrClosed)
}

func (s *streamConn) Subscribe(
	ctx context.Context, r *protocol.GetWorkItemsRequest, deliver func(*protocol.WorkItem),
) (Subscription, error) {
	m, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	sticky := proto.CloneOf(r)
	sticky.Sticky = true
	sub := &streamSubscription{multiplexer: m, ended: make(chan error, 1)}
	subscribe := &protocol.Request{Call: &protocol.Request_Subscribe{Subscribe: sticky}}
	sub.id, err = m.send(ctx, subscribe, listener{sub: sub, deliver: deliver})
	if err != nil {
		return nil, err
	}
	// A subscription has no reply of its own. Any rejection arrives before the reply to this hello.
	if _, err = m.call(ctx, protocol.NewHelloRequest()); err == nil && len(sub.ended) > 0 {
		err = <-sub.ended
	}
	if err != nil {
		m.cancelRequest(sub.id)
		return nil, err
	}
	return sub, nil
}

type streamSubscription struct {
	multiplexer *multiplexer
	id          uint64
	ended       chan error
}

func (s *streamSubscription) Ended() <-chan error { return s.ended }

// If either call fails the pipe has failed, which also ends the subscription.

func (s *streamSubscription) Drain(ctx context.Context) {
	_, _ = s.multiplexer.call(ctx, &protocol.Request{Call: &protocol.Request_Drain{Drain: s.id}})
}

func (s *streamSubscription) Close(ctx context.Context) {
	s.multiplexer.cancelRequest(s.id)
	_, _ = s.multiplexer.call(ctx, protocol.NewHelloRequest()) // the last results are durable once this returns
}
