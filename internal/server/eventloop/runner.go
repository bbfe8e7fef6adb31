package eventloop

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

// Callers block while this many bytes of requests are queued.
const inboxBytes = 16 << 20

// ErrStopped rejects the requests that arrive after the loop has stopped, or are still open then.
var ErrStopped = protocol.NewError(protocol.CodeUnavailable, "the engine has stopped")

// Runner runs a Loop on its own goroutines. It is safe for concurrent use.
type Runner struct {
	loop   *Loop
	reader storage.Reader
	now    func() time.Time
	inbox  *fifo.Queue[Command]

	commitCount, commitNanos atomic.Int64

	markDrained   func()
	drained, done chan struct{}
}

// Start runs a loop until Stop. Queries use reader, which covers the whole store.
func Start(reader storage.Reader, leaseManager LeaseManager, now func() time.Time, config Config) (*Runner, error) {
	config.Clock = now
	loop, err := NewLoop(leaseManager, config, now())
	if err != nil {
		return nil, err
	}
	r := &Runner{
		loop:    loop,
		reader:  reader,
		now:     now,
		inbox:   fifo.New[Command](inboxBytes),
		drained: make(chan struct{}),
		done:    make(chan struct{}),
	}
	r.markDrained = sync.OnceFunc(func() { close(r.drained) })
	go r.runLoop()
	return r, nil
}

// Submit queues a command, in order, once the inbox has capacity. It retains the slice of requests.
func (r *Runner) Submit(ctx context.Context, c Command) error {
	if err := r.inbox.WaitForCapacity(ctx); err != nil {
		return protocol.NewContextError(err)
	}
	const overhead = 256 // a decoded request is larger than its bytes
	bytes := 0
	for _, r := range c.Requests {
		bytes += r.SizeVT() + overhead
	}
	if r.inbox.Put(bytes, c) != nil {
		return ErrStopped
	}
	return nil
}

// Enqueue queues a small command without waiting. Once the loop has stopped, it does nothing.
func (r *Runner) Enqueue(c Command) { _ = r.inbox.Put(0, c) }

// Connect returns a route from a session directly to this loop.
func (r *Runner) Connect(from *Session) Route { return localRoute{runner: r, from: from} }

type localRoute struct {
	runner *Runner
	from   Caller
}

func (l localRoute) Submit(ctx context.Context, requests []*protocol.Request) error {
	return l.runner.Submit(ctx, Command{From: l.from, Requests: requests})
}

func (l localRoute) Wake() { l.runner.Enqueue(Command{}) }

func (l localRoute) Disconnect() { l.runner.Enqueue(Command{From: l.from, Disconnects: true}) }

// Now returns the engine's time.
func (r *Runner) Now() time.Time { return r.now() }

// Err returns nil while requests can be served, and otherwise the reason.
func (r *Runner) Err() error { return r.loop.Err() }

// Drain stops dispatching, and returns once no task is in flight, or ctx ends.
func (r *Runner) Drain(ctx context.Context) {
	r.Enqueue(Command{action: func(l *Loop) { l.paused = true }})
	select {
	case <-r.drained:
	case <-r.done:
	case <-ctx.Done():
	}
}

// Stop commits what has been submitted, and ends all waits.
func (r *Runner) Stop() {
	r.inbox.Close()
	<-r.done
}
