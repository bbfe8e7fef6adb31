package eventloop

import (
	"context"
	"sync"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// replyCollector is a caller that blocks until each of its requests has a reply.
type replyCollector struct {
	origin Origin
	done   chan struct{}

	mu           sync.Mutex
	replies      []*protocol.Reply
	missingCount int
}

func (c *replyCollector) Origin() Origin { return c.origin }

func (c *replyCollector) IsStalled() bool { return false }

func (c *replyCollector) Deliver(reply *protocol.Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slot := &c.replies[reply.Id-1]; *slot == nil {
		*slot = reply
		c.missingCount--
		if c.missingCount == 0 {
			close(c.done)
		}
	}
}

// Call numbers the requests, submits them together and returns their replies in order.
func (r *Runner) Call(ctx context.Context, hub string, requests ...*protocol.Request) ([]*protocol.Reply, error) {
	return r.CallFrom(ctx, Origin{Hub: hub}, requests)
}

// CallFrom is Call for requests that another node has forwarded.
func (r *Runner) CallFrom(ctx context.Context, origin Origin, requests []*protocol.Request) ([]*protocol.Reply, error) {
	return r.callAndWait(ctx, origin, Command{Requests: requests})
}

func (r *Runner) callAndWait(ctx context.Context, origin Origin, c Command) ([]*protocol.Reply, error) {
	requestCount := len(c.Requests)
	if requestCount == 0 {
		return nil, nil
	}
	for i, r := range c.Requests {
		r.Id = uint64(i + 1)
	}
	from := &replyCollector{
		origin:       origin,
		done:         make(chan struct{}),
		replies:      make([]*protocol.Reply, requestCount),
		missingCount: requestCount,
	}
	c.From = from
	if err := r.Submit(ctx, c); err != nil {
		return nil, err
	}
	select {
	case <-from.done:
		return from.replies, nil
	case <-ctx.Done():
		r.Enqueue(Command{From: from, Disconnects: true})
		return nil, protocol.NewContextError(ctx.Err())
	}
}

// runBarrier calls action, if it is not nil, on the loop's goroutine, and returns once all earlier writes are durable.
func (r *Runner) runBarrier(ctx context.Context, action func(*Loop)) error {
	command := Command{Requests: []*protocol.Request{protocol.NewHelloRequest()}, action: action}
	replies, err := r.callAndWait(ctx, Origin{Hub: protocol.DefaultHub}, command)
	if err != nil {
		return err
	}
	return replies[0].Err()
}

// Read calls read outside the loop's goroutine. A store makes a write visible before its
// fsync, so Read returns only once every write that read may have observed is durable.
func (r *Runner) Read(ctx context.Context, read func(query.View) error) error {
	return r.readFrom(ctx, r.reader, read)
}

func (r *Runner) readFrom(ctx context.Context, reader storage.Reader, read func(query.View) error) error {
	failures := r.loop.failureCount.Load()
	var queryErr error
	if err := kv.Guard(func() { queryErr = read(query.NewView(reader, r.now())) }); err != nil {
		return protocol.NewError(protocol.CodeUnavailable, err.Error())
	}
	if err := r.runBarrier(ctx, nil); err != nil {
		return err
	}
	if r.loop.failureCount.Load() != failures {
		return protocol.NewError(protocol.CodeUnavailable, "a commit failed during the query")
	}
	return queryErr
}

// AnnotateWaits records in each wait why the tasks of its queue are not being dispatched.
// After an error the waits must not be used.
func (r *Runner) AnnotateWaits(ctx context.Context, queues map[*protocol.Wait]statemachine.Queue) error {
	return r.runBarrier(ctx, func(l *Loop) {
		for wait, q := range queues {
			l.dispatcher.AnnotateWait(q, wait)
		}
	})
}
