package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// failuresBeforePause tolerates a single slow reply.
const failuresBeforePause = 3

var (
	errClosed  = errors.New("the cache is closed")
	errTimeout = errors.New("timeout waiting for a reply")
)

// server is a circuit breaker around the client of a primary or a replica. It applies a timeout to each call.
//
// A pause discards the whole client. That also closes a half-open connection, drops tracked copies that may have
// missed their invalidation, and discovers a new primary.
type server struct {
	dial      func() (rueidis.Client, error)
	deadlines deadlines
	pause     time.Duration
	log       *slog.Logger
	failures  *atomic.Uint64

	current    atomic.Pointer[connection] // nil while paused or dialling
	background sync.WaitGroup

	mu       sync.Mutex
	dialling chan struct{} // closed when the attempt ends
	retryAt  time.Time
	cause    error // why there is no connection
}

type connection struct {
	client              rueidis.Client
	consecutiveFailures atomic.Int32
	unresponsiveSince   atomic.Pointer[time.Time] // the first timeout of a shortened call since the last reply
}

func (c *connection) recordReply() {
	if c.consecutiveFailures.Load() != 0 || c.unresponsiveSince.Load() != nil {
		c.consecutiveFailures.Store(0)
		c.unresponsiveSince.Store(nil)
	}
}

// recordShortenedTimeout records the timeout of a shortened call, and returns the time since the first one without
// a reply in between.
func (c *connection) recordShortenedTimeout() time.Duration {
	now := time.Now()
	c.unresponsiveSince.CompareAndSwap(nil, &now)
	return now.Sub(*cmp.Or(c.unresponsiveSince.Load(), &now))
}

type request func(context.Context, rueidis.Client) error

// call executes a request, or fails immediately during a pause.
func (s *server) call(ctx context.Context, call request) error { return s.execute(ctx, false, call) }

// forceCall executes a request even during a pause.
func (s *server) forceCall(ctx context.Context, call request) error {
	return s.execute(ctx, true, call)
}

func (s *server) execute(ctx context.Context, force bool, call request) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bounded, release, isShortened := s.deadlines.newContext(ctx)
	defer release()
	conn := s.current.Load()
	var err error
	if conn == nil {
		conn, err = s.connect(bounded, force)
	}
	if conn != nil {
		if err = call(bounded, conn.client); err == nil {
			conn.recordReply()
			return nil
		}
	}
	s.failures.Add(1)
	isServerFault := conn != nil
	if isServerFault && bounded.Err() != nil {
		// One caller's short deadline must not pause a healthy server for all callers.
		err, isServerFault = errTimeout, !isShortened || conn.recordShortenedTimeout() >= s.deadlines.timeout
	}
	if isServerFault && conn.consecutiveFailures.Add(1) == failuresBeforePause {
		s.drop(conn, err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// connect dials in the background, because that may exceed the timeout of a call. Only the caller that starts the
// attempt, and forced calls, wait for it.
func (s *server) connect(ctx context.Context, force bool) (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.dialling == nil && (force || !time.Now().Before(s.retryAt))
	if due && s.current.Load() == nil && !errors.Is(s.cause, errClosed) {
		s.dialling, force = make(chan struct{}), true
		s.background.Go(s.redial)
	}
	if attempt := s.dialling; attempt != nil && force {
		s.mu.Unlock()
		select {
		case <-attempt:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	if conn := s.current.Load(); conn != nil {
		return conn, nil
	}
	return nil, s.cause
}

func (s *server) redial() {
	client, err := s.dial()
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.dialling)
	s.dialling = nil
	switch {
	case errors.Is(s.cause, errClosed):
		if err == nil {
			s.background.Go(client.Close)
		}
	case err != nil:
		s.cause, s.retryAt = err, time.Now().Add(s.pause)
	default:
		s.current.Store(&connection{client: client})
		s.log.Info("Redis is available again")
	}
}

func (s *server) drop(conn *connection, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.CompareAndSwap(conn, nil) {
		s.background.Go(conn.client.Close)
		s.startPause(cause)
	}
}

func (s *server) startPause(cause error) {
	s.cause, s.retryAt = cause, time.Now().Add(s.pause)
	s.log.Warn("Redis is unavailable; continuing without it", "error", cause)
}

func (s *server) close() {
	s.mu.Lock()
	s.cause = errClosed
	if conn := s.current.Swap(nil); conn != nil {
		s.background.Go(conn.client.Close)
	}
	s.mu.Unlock()
	s.background.Wait()
}
