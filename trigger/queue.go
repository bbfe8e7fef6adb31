package trigger

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure"
)

// Queue is a broker's queue with its dead letters. It connects on first use. It serves one [Consume]; DeadLetters
// and the functions of its deliveries may be called concurrently with that.
type Queue interface {
	// Receive waits for the next message. After an error it is called again, and should then reconnect.
	// An error that is [perdure.ErrDenied] or [perdure.ErrInvalid] ends [Consume].
	Receive(ctx context.Context) (Delivery, error)
	// DeadLetters passes each dead letter to visit, and removes those for which it returns true.
	DeadLetters(ctx context.Context, visit func(DeadLetter) (remove bool)) error
	// Close disconnects. The broker delivers again what was not acknowledged.
	Close() error
}

// Delivery is a message that the broker delivers again unless Ack or DeadLetter succeeds.
type Delivery struct {
	Message
	// Ack removes the message from the queue.
	Ack func(ctx context.Context) error
	// DeadLetter stores the message and the reason among the dead letters, and then removes it from the queue.
	DeadLetter func(ctx context.Context, reason string) error
}

const (
	handlerAttempts = 5
	maxBackOff      = 30 * time.Second
	ackTimeout      = 10 * time.Second
	maxReasonChars  = 1000
)

// Consume passes the messages of queue to handle until ctx is done, and then returns nil. If the trigger is
// disabled it returns nil immediately. It does not close queue.
//
// A message is acknowledged after handle succeeds. It becomes a dead letter if it is rejected, or after five
// failures or panics in 15 seconds. Consume retries through outages of the broker and of the engine. It returns an
// error only if a setting is malformed, access is denied or the client is closed.
func Consume(ctx context.Context, name string, queue Queue, handle Handler, options ...Option) error {
	c := consumer{config: newConfig(name, options), handle: handle}
	if disabled, err := c.isDisabled(); disabled || err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + c.parallel)
	group.Go(func() error {
		for failureCount := 0; ; {
			delivery, err := queue.Receive(ctx)
			switch {
			case ctx.Err() != nil:
				return nil //nolint:nilerr // the cancellation caused err
			case errors.Is(err, perdure.ErrDenied), errors.Is(err, perdure.ErrInvalid):
				return err
			case err != nil:
				c.log.Warn("receive failed; retrying", "error", err)
				failureCount++
				sleepBackOff(ctx, failureCount)
			default:
				failureCount = 0
				group.Go(func() error { return c.deliver(ctx, delivery) })
			}
		}
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("trigger %s: %w", name, err)
	}
	return nil
}

type consumer struct {
	config
	handle Handler
}

func (c consumer) deliver(ctx context.Context, d Delivery) error {
	err := invokeHandler(ctx, c.handle, d.Message)
	for failureCount := 1; isRetryable(err) && failureCount < handlerAttempts && ctx.Err() == nil; failureCount++ {
		c.log.Warn("handler failed; retrying", "message", d.ID, "error", err)
		sleepBackOff(ctx, failureCount)
		err = invokeHandler(ctx, c.handle, d.Message)
	}

	// A handled message is acknowledged even during shutdown, which saves a redelivery.
	ackCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackTimeout)
	defer cancel()
	switch {
	case err == nil:
		err = d.Ack(ackCtx)
	case ctx.Err() != nil:
		return nil
	case isFatal(err):
		return err
	default:
		reason := fmt.Sprintf("%.*s", maxReasonChars, err)
		if err = d.DeadLetter(ackCtx, reason); err == nil {
			c.log.Error("message dead-lettered", "message", d.ID, "reason", reason)
		}
	}
	if err != nil {
		c.log.Warn("acknowledgement failed; the message will be redelivered", "message", d.ID, "error", err)
	}
	return nil
}

// invokeHandler recovers from a panic, because one poison message would otherwise crash every replica.
func invokeHandler(ctx context.Context, handle Handler, m Message) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	if _, err = handle(ctx, m); errors.Is(err, perdure.ErrPurged) { // an earlier delivery started the run
		return nil
	}
	return err
}

// isRetryable reports whether to retry after err. A retry after ErrOutcomeUnknown could apply the message twice.
func isRetryable(err error) bool {
	return err != nil && !errors.Is(err, perdure.ErrInvalid) && !errors.Is(err, perdure.ErrOutcomeUnknown) && !isFatal(err)
}

// isFatal reports whether err affects every message, so that continuing would dead-letter the whole queue.
func isFatal(err error) bool {
	return errors.Is(err, perdure.ErrDenied) || errors.Is(err, perdure.ErrClosed) || errors.Is(err, errors.ErrUnsupported)
}

// sleepBackOff sleeps one second after the first failure, and twice as long after each further one, up to
// maxBackOff.
func sleepBackOff(ctx context.Context, failureCount int) {
	select {
	case <-ctx.Done():
	case <-time.After(min(time.Second<<min(failureCount-1, 10), maxBackOff)):
	}
}
