package transport

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Retry repeats a request while the engine is unavailable, until ctx ends. The request must be
// idempotent, or carry a request id. With one, it stops with ErrOutcomeUnknown before
// the id's deduplication record can expire.
func Retry(ctx context.Context, conn Conn, r *protocol.Request) (*protocol.Reply, error) {
	startTime, window := time.Now(), conn.DedupWindow()
	reply, lastErr := conn.Do(ctx, r)
	if ctx.Err() != nil && lastErr != nil {
		return nil, ctx.Err()
	}
	if !isTransient(lastErr) {
		return reply, lastErr
	}

	retryCtx := ctx
	deduplicated := window > 0 && r.DeduplicationID() != ""
	// The margin covers the network latency of the last attempt.
	period := window - min(window/4, 5*time.Minute)
	if deduplicated {
		var cancel context.CancelFunc
		retryCtx, cancel = context.WithDeadline(ctx, startTime.Add(period))
		defer cancel()
	}
	for attempt := 0; BackOff(retryCtx, attempt) && retryCtx.Err() == nil; attempt++ {
		if deduplicated && time.Since(startTime.Round(0)) >= period { // the monotonic clock stops while a machine sleeps
			break
		}
		reply, err := conn.Do(retryCtx, r)
		if err != nil && retryCtx.Err() != nil {
			break
		}
		if !isTransient(err) {
			return reply, err
		}
		lastErr = err
	}
	cause := lastErr.Error()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w, after: %s", ctx.Err(), cause)
	}
	return nil, fmt.Errorf("%w; retries stopped before the server's dedup window of %v ended, after: %s",
		ErrOutcomeUnknown, window, cause)
}

func isTransient(err error) bool {
	code := protocol.GetCode(err)
	return code == protocol.CodeUnavailable || code == protocol.CodeDeadlineExceeded // Azure ends long waits with a deadline error
}

// BackOff sleeps for an exponential, jittered delay after attempt failures. It reports false if ctx ends first.
func BackOff(ctx context.Context, attempt int) bool {
	const initialDelay, maxDelay = 10 * time.Millisecond, time.Second
	delay := min(initialDelay<<min(attempt, 10), maxDelay)
	timer := time.NewTimer(delay/2 + rand.N(delay/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
