package transport_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// fakePipe replies to hello requests, and passes all others to the test.
type fakePipe struct {
	requests chan *protocol.Request
	replies  chan *protocol.Reply
	closed   chan struct{}
	once     sync.Once
}

const maxMessageBytes = 1000

var errPipeClosed = protocol.NewError(protocol.CodeUnavailable, "pipe closed")

func (p *fakePipe) Send(requests []*protocol.Request) error {
	for _, r := range requests {
		if r.GetHello() == nil {
			p.requests <- r
		} else {
			info := &protocol.ServerInfo{MaxMessageBytes: maxMessageBytes}
			p.replies <- &protocol.Reply{Id: r.Id, Answer: &protocol.Reply_ServerInfo{ServerInfo: info}}
		}
	}
	return nil
}

func (p *fakePipe) Recv() ([]*protocol.Reply, error) {
	select {
	case reply := <-p.replies:
		return []*protocol.Reply{reply}, nil
	case <-p.closed:
		return nil, errPipeClosed
	}
}

func (p *fakePipe) Close() { p.once.Do(func() { close(p.closed) }) }

// reject replies with newRejection, so that each caller can identify its own reply.
func (p *fakePipe) reject(r *protocol.Request) {
	p.replies <- protocol.NewReply(r.Id, nil, newRejection(r.RequestId))
}

func newRejection(requestID string) error { return protocol.NewError(protocol.CodeNotFound, requestID) }

// withStream runs test with a Conn, and a channel that receives each pipe that the Conn opens.
func withStream(t *testing.T, test func(*testing.T, transport.Conn, <-chan *fakePipe)) {
	synctest.Test(t, func(t *testing.T) {
		pipes := make(chan *fakePipe, 10)
		conn, err := transport.NewStreamConn(t.Context(), func(context.Context, string) (transport.Pipe, error) {
			p := &fakePipe{
				requests: make(chan *protocol.Request, 10),
				replies:  make(chan *protocol.Reply, 10),
				closed:   make(chan struct{}),
			}
			pipes <- p
			return p, nil
		}, protocol.DefaultHub)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		test(t, conn, pipes)
	})
}

func startRequest(ctx context.Context, conn transport.Conn, requestID string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := transport.Retry(ctx, conn, &protocol.Request{RequestId: requestID})
		done <- err
	}()
	synctest.Wait()
	return done
}

func TestOutOfOrderRepliesReachTheirCallers(t *testing.T) {
	withStream(t, func(t *testing.T, conn transport.Conn, pipes <-chan *fakePipe) {
		p := <-pipes
		first := startRequest(t.Context(), conn, "first")
		second := startRequest(t.Context(), conn, "second")
		earlier, later := <-p.requests, <-p.requests
		p.reject(later)
		testbed.AssertErrorIs(t, <-second, newRejection("second"))
		p.reject(earlier)
		testbed.AssertErrorIs(t, <-first, newRejection("first"))
	})
}

func TestPipeFailureEndsSubscriptionsAndRetriesWithSameRequestID(t *testing.T) {
	withStream(t, func(t *testing.T, conn transport.Conn, pipes <-chan *fakePipe) {
		sub, err := conn.Subscribe(t.Context(), new(protocol.GetWorkItemsRequest), nil)
		if err != nil {
			t.Fatal(err)
		}
		done := startRequest(t.Context(), conn, "once")
		(<-pipes).Close()
		testbed.AssertErrorIs(t, <-sub.Ended(), errPipeClosed)
		next := <-pipes
		next.reject(<-next.requests)
		testbed.AssertErrorIs(t, <-done, newRejection("once"))
	})
}

func TestContextCancellationSendsCancelRequest(t *testing.T) {
	withStream(t, func(t *testing.T, conn transport.Conn, pipes <-chan *fakePipe) {
		ctx, cancel := context.WithCancel(t.Context())
		p := <-pipes
		done := startRequest(ctx, conn, "wait")
		cancel()
		testbed.AssertErrorIs(t, <-done, context.Canceled)
		if request, notice := <-p.requests, <-p.requests; notice.GetCancel() != request.Id {
			t.Errorf("got %v, expected a cancel of %d", notice, request.Id)
		}
	})
}

func TestOversizedMessageIsNotSent(t *testing.T) {
	withStream(t, func(t *testing.T, conn transport.Conn, pipes <-chan *fakePipe) {
		big := strings.Repeat("x", maxMessageBytes)
		testbed.AssertCode(t, <-startRequest(t.Context(), conn, big), protocol.CodeInvalidArgument, "1000")
		result := &protocol.ActivityResponse{CompletionToken: "t", Result: protocol.Optional(big)}
		err := conn.Report(&protocol.Request{Call: &protocol.Request_CompleteActivity{CompleteActivity: result}})
		if sent := <-(<-pipes).requests; err != nil || sent.GetOversized().GetCompletionToken() != "t" {
			t.Errorf("got %v and %v, expected a report that the result is too large", sent, err)
		}
	})
}
