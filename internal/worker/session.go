package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// cancelGracePeriod is how long a draining worker waits for handlers after it has cancelled their contexts.
const cancelGracePeriod = 2 * time.Second

// session is one subscription, with the tasks that were received on it.
type session struct {
	transport.Subscription
	ctx      context.Context // cancelled when the tasks are no longer assigned to this worker
	cancel   context.CancelCauseFunc
	running  sync.WaitGroup
	inFlight inFlightTasks
}

// openSession retries until it has subscribed, ctx ends, or shouldRetry returns false.
func (w *Worker) openSession(ctx context.Context, shouldRetry func(error) bool) (*session, error) {
	for attempt := 0; ; attempt++ {
		s := new(session)
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		onWorkItem := func(item *protocol.WorkItem) { w.dispatchWorkItem(s, item) }
		var err error
		s.Subscription, err = w.config.Conn.Subscribe(ctx, w.subscribeRequest, onWorkItem)
		if err == nil {
			return s, nil
		}
		s.cancel(err)
		if !shouldRetry(err) || !transport.BackOff(ctx, attempt) {
			return nil, err
		}
	}
}

// runSessions replaces each session that ends, until the worker is stopped or its connection is closed.
func (w *Worker) runSessions(s *session) {
	defer w.releaseResources()
	for s != nil {
		select {
		case <-w.stopCtx.Done():
			w.drainSession(s)
			return
		case cause := <-s.Ended():
			s.cancel(cause)
		case <-s.ctx.Done():
		}
		s = w.reopenSession(s, context.Cause(s.ctx))
	}
}

// reopenSession returns nil if the worker is stopping or its connection is closed. It logs an error
// only if its code differs from that of the previous one.
func (w *Worker) reopenSession(previous *session, cause error) *session {
	previous.Close(w.stopCtx)
	loggedCode := protocol.CodeOK
	shouldRetry := func(err error) bool {
		if errors.Is(err, transport.ErrClosed) || w.stopCtx.Err() != nil {
			return false
		}
		if code := protocol.GetCode(err); code != loggedCode {
			w.config.Log.Warn("worker disconnected from the engine, reconnecting", "cause", err)
			loggedCode = code
		}
		return true
	}
	// The backoff prevents a busy loop with a server that accepts the subscription and ends it immediately.
	if !shouldRetry(cause) || !transport.BackOff(w.stopCtx, 2) {
		return nil
	}
	s, err := w.openSession(w.stopCtx, shouldRetry)
	if err == nil {
		w.config.Log.Info("worker reconnected")
	}
	return s
}

// drainSession stops receiving tasks, waits for the running ones, and closes s.
func (w *Worker) drainSession(s *session) {
	timeout := w.config.DrainTimeout
	ctx, cancel := context.WithTimeout(context.Background(), timeout+cancelGracePeriod)
	defer cancel()
	cancelTimer := time.AfterFunc(timeout, func() { s.cancel(nil) })
	defer cancelTimer.Stop()
	defer s.cancel(nil)

	s.Drain(ctx)
	idle := make(chan struct{})
	go func() {
		s.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-s.Ended(): //nolint:errcheck // the subscription is closed next, whatever ended it
	case <-ctx.Done():
		w.config.Log.Warn("drain timeout exceeded: the worker stops although a handler has not returned",
			"timeout", timeout)
	}
	s.Close(ctx)
}
