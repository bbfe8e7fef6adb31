package fuzz_test

import (
	"testing/synctest"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// rawSession is a node session in simulated time, whose replies are validated.
type rawSession struct {
	*node.Session
	c       *rawClient
	lastID  uint64
	arrived chan *protocol.Reply
	// work holds the delivered items that have no response yet.
	work []*protocol.WorkItem
}

func (c *rawClient) connect(hub string) *rawSession {
	s := &rawSession{Session: c.fixture.Node().Open(hub), c: c, arrived: make(chan *protocol.Reply)}
	go func() {
		for replies, err := s.Recv(); err == nil; replies, err = s.Recv() {
			for _, reply := range replies {
				select {
				case s.arrived <- reply:
				case <-c.Context().Done():
				}
			}
		}
	}()
	return s
}

func (s *rawSession) send(call protocol.Call) []*protocol.Reply {
	s.c.Helper()
	s.lastID++
	return s.sendRequest(&protocol.Request{Id: s.lastID, Call: call})
}

func (s *rawSession) sendRequest(request *protocol.Request) []*protocol.Reply {
	s.c.Helper()
	frame, err := (&protocol.Requests{Requests: []*protocol.Request{request}}).MarshalVT()
	testbed.Must(s.c, err)
	return s.sendFrame(frame)
}

// sendFrame decodes frame as the gRPC server does, sends its requests, and returns the replies other than work
// items.
func (s *rawSession) sendFrame(frame []byte) []*protocol.Reply {
	s.c.Helper()
	var decoded protocol.Requests
	if (transport.Codec{ValidateUTF8: true}).Unmarshal(mem.BufferSlice{mem.SliceBuffer(frame)}, &decoded) != nil {
		return nil
	}
	for _, request := range decoded.Requests {
		s.c.Logf("%.1500v", request)
	}
	testbed.Must(s.c, s.Send(decoded.Requests))
	return s.readReplies()
}

func (s *rawSession) readReplies() (replies []*protocol.Reply) {
	s.c.Helper()
	// A commit may wait a millisecond for orchestration results.
	for testbed.AdvanceTime(2 * time.Millisecond); ; synctest.Wait() {
		select {
		case reply := <-s.arrived:
			if s.c.validateReply(reply); reply.GetWork() != nil {
				s.work = append(s.work, reply.GetWork())
			} else {
				replies = append(replies, reply)
			}
		default:
			return replies
		}
	}
}
