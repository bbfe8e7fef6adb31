package feed

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/perdure-dev/perdure"
)

const (
	// maxRetryAfter keeps one excessive Retry-After from blocking every process in the store for years.
	maxRetryAfter = 24 * time.Hour
	// throttleTimeout is how long throttling may continue after the first delay has ended.
	throttleTimeout = time.Hour
	// throttleIdleTimeout is the time after throttledUntil at which a sequence of throttled responses ends.
	throttleIdleTimeout = 10 * time.Minute
)

// throttleTracker bounds a sequence of consecutive throttled responses. Throttling consumes no retry attempt, so
// nothing else would end it.
type throttleTracker struct {
	mu                       sync.Mutex
	throttledUntil, deadline time.Time
}

// enforceDeadline returns responseErr, or a permanent error if responseErr is throttled and exceeds maxRetryAfter or
// the deadline.
func (t *throttleTracker) enforceDeadline(responseErr error) error {
	wait, throttled := perdure.ThrottledFor(responseErr)
	if !throttled {
		return responseErr
	}
	if wait > maxRetryAfter {
		return perdure.Permanent(
			fmt.Errorf("Retry-After of %.0f hours exceeds the limit of %.0f hours",
				wait.Hours(), maxRetryAfter.Hours()),
		)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.After(t.throttledUntil.Add(throttleIdleTimeout)) {
		t.deadline = now.Add(wait + throttleTimeout)
	}
	if !now.Before(t.deadline) {
		return perdure.Permanent(errors.New("the API has throttled every request for over an hour"))
	}
	if end := now.Add(wait); end.After(t.throttledUntil) {
		t.throttledUntil = end
	}
	return responseErr
}

// reset ends the sequence after a successful response.
func (t *throttleTracker) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.throttledUntil = time.Time{}
}
