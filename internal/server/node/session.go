package node

import (
	"slices"
	"sync/atomic"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// Limits, for each session, on the requests that execute in the node: those that run, and those that wait.
const maxRunningRequests, maxWaitingRequests = 4, 10_000

// Session is a bidirectional connection to the whole engine.
type Session struct {
	*eventloop.Session
	node         *Node
	semaphore    chan struct{} // one element for each running request
	waitingCount atomic.Int32  // the requests that are blocked on semaphore
}

// Open opens a session, which ends on Close or when the node closes. hub must come from [NormalizeHub].
func (n *Node) Open(hub string) *Session {
	inner := eventloop.NewSession(n.ctx, eventloop.Origin{Hub: hub}, n.backend.Connect)
	return &Session{Session: inner, node: n, semaphore: make(chan struct{}, maxRunningRequests)}
}

// Send submits requests in order, and does not retain the slice.
// It blocks while the engine or the session's reader is behind.
func (s *Session) Send(requests []*protocol.Request) error {
	return s.Session.Send(slices.DeleteFunc(slices.Clone(requests), func(r *protocol.Request) bool {
		switch {
		case !isExecutedInNode(r):
			return false
		case s.waitingCount.Load() >= maxWaitingRequests:
			err := protocol.Errorf(protocol.CodeResourceExhausted,
				"this connection has %d queries waiting, which is the limit", maxWaitingRequests)
			s.Deliver(protocol.NewReply(r.Id, nil, err))
		default:
			s.waitingCount.Add(1)
			go s.executeAndReply(r)
		}
		return true
	}))
}

func (s *Session) executeAndReply(r *protocol.Request) {
	ctx := s.Context()
	select {
	case s.semaphore <- struct{}{}:
		defer func() { <-s.semaphore }()
		s.waitingCount.Add(-1)
		if s.WaitForCapacity() == nil {
			body, err := s.node.execute(ctx, s.Origin().Hub, r)
			if ctx.Err() == nil {
				s.Deliver(protocol.NewReply(r.Id, body, err))
			}
		}
	case <-ctx.Done():
	}
}
