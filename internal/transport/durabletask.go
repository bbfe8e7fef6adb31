package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
)

const reportTimeout = 30 * time.Second

var durableTaskMethodPrefix = "/" + services.TaskHubSidecarService_ServiceDesc.ServiceName + "/"

// ErrStreamOnly rejects a request that only the stream can carry.
var ErrStreamOnly = fmt.Errorf("the standard protocol has no call for this: %w", errors.ErrUnsupported)

// durableTaskConn is a Conn over the Durable Task protocol, which takes one gRPC call for each request.
type durableTaskConn struct {
	client             *grpc.ClientConn
	supportsExtensions bool
	dedupWindow        time.Duration
	closed             atomic.Bool
}

func (c *durableTaskConn) SupportsExtensions() bool { return c.supportsExtensions }

func (c *durableTaskConn) DedupWindow() time.Duration { return c.dedupWindow }

func (c *durableTaskConn) IsSticky() bool { return false }

func (c *durableTaskConn) Close() {
	c.closed.Store(true)
	_ = c.client.Close() // fails only when it is closed already
}

// replaceIfClosed returns ErrClosed for any error that follows Close.
func (c *durableTaskConn) replaceIfClosed(err error) error {
	if err != nil && c.closed.Load() {
		return ErrClosed
	}
	return err
}

func (c *durableTaskConn) Do(ctx context.Context, r *protocol.Request) (*protocol.Reply, error) {
	if history := r.GetHistory(); history != nil {
		reply, err := c.getHistory(ctx, history)
		return reply, c.replaceIfClosed(err)
	}
	command := r.Command()
	if command.DurableTaskMethod == "" {
		return nil, ErrStreamOnly
	}
	if r.RequestId != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, protocol.RequestIDHeader, r.RequestId)
	}
	reply := new(protocol.Reply)
	method := durableTaskMethodPrefix + command.DurableTaskMethod
	err := c.client.Invoke(ctx, method, command.GetRequestMessage(r), command.GetResponseMessage(reply))
	return reply, c.replaceIfClosed(err)
}

func (c *durableTaskConn) getHistory(ctx context.Context, r *protocol.StreamInstanceHistoryRequest) (*protocol.Reply, error) {
	stream, cancel, err := openServerStream(ctx, services.NewTaskHubSidecarServiceClient(c.client).StreamInstanceHistory, r)
	if err != nil {
		return nil, err
	}
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	history := new(protocol.History)
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return &protocol.Reply{Answer: &protocol.Reply_History{History: history}}, nil
		}
		if err != nil {
			return nil, err
		}
		encoded, err := chunk.MarshalVT()
		if err != nil {
			return nil, err
		}
		history.Chunks = append(history.Chunks, encoded)
	}
}

func (c *durableTaskConn) Report(r *protocol.Request) error {
	// A deadline would be sent as a header that differs on every call, and cost the server a timer.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(reportTimeout, cancel).Stop()
	// A server that has restarted rejects every earlier completion token, so a few attempts are enough.
	const maxAttempts = 6
	for attempt := 1; ; attempt++ {
		_, err := c.Do(ctx, r)
		if err != nil && ctx.Err() != nil {
			return protocol.Errorf(protocol.CodeDeadlineExceeded, "reporting a task result timed out after %v", reportTimeout)
		}
		if protocol.GetCode(err) != protocol.CodeUnavailable || attempt == maxAttempts || !BackOff(ctx, attempt) {
			return err
		}
	}
}

func (c *durableTaskConn) Subscribe(
	ctx context.Context, r *protocol.GetWorkItemsRequest, deliver func(*protocol.WorkItem),
) (Subscription, error) {
	stream, cancel, err := openServerStream(ctx, services.NewTaskHubSidecarServiceClient(c.client).GetWorkItems, r)
	if err != nil {
		return nil, c.replaceIfClosed(err)
	}
	if c.supportsExtensions { // Perdure sends its headers once it has accepted the worker
		defer context.AfterFunc(ctx, cancel)()
		if headers, _ := stream.Header(); headers == nil {
			defer cancel()
			_, err := stream.Recv()
			return nil, c.replaceIfClosed(toStreamError(err))
		}
	}
	sub := &durableTaskSubscription{cancel: cancel, ended: make(chan error, 1), deliver: deliver}
	go func() {
		for {
			item, err := stream.Recv()
			if err != nil {
				sub.ended <- c.replaceIfClosed(toStreamError(err))
				return
			}
			sub.deliverItem(item)
		}
	}()
	return sub, nil
}

type durableTaskSubscription struct {
	cancel context.CancelFunc
	ended  chan error

	mu      sync.Mutex
	deliver func(*protocol.WorkItem) // nil once it drains
}

func (s *durableTaskSubscription) deliverItem(item *protocol.WorkItem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deliver != nil && item.GetHealthPing() == nil {
		s.deliver(item)
	}
}

func (s *durableTaskSubscription) Ended() <-chan error { return s.ended }

// Drain keeps the stream open, or the in-flight tasks would be redelivered to other workers.
// The protocol cannot reject new tasks, so they are dropped here and redelivered after Close.
func (s *durableTaskSubscription) Drain(context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliver = nil
}

func (s *durableTaskSubscription) Close(ctx context.Context) {
	s.Drain(ctx)
	s.cancel()
}
