package pebble

import "time"

const (
	initialBackoff = 100 * time.Millisecond
	maxBackoff     = 5 * time.Second
	// An attempt replays the WAL, which can take seconds. The delay is at least this multiple of its duration.
	attemptDurationFactor = 4
	// A failure within stableUptime of the last attempt continues the backoff. This happens when there is space for
	// commits but not for the following compaction.
	stableUptime = time.Minute
)

// reopenBackoff delays the attempts to reopen a database that keeps failing, with exponential backoff.
type reopenBackoff struct {
	cause   error
	retryAt time.Time

	nextDelay       time.Duration // after the next failure
	lastAttemptAt   time.Time     // when the last attempt ended
	attemptDuration time.Duration // how long it took
}

func (o *reopenBackoff) recordAttempt(start, ended time.Time) {
	o.lastAttemptAt, o.attemptDuration = ended, ended.Sub(start)
}

// recordFailure sets retryAt, and reports whether this is the first failure of an outage, which is retried immediately.
func (o *reopenBackoff) recordFailure(cause error, now time.Time) (first bool) {
	first = o.cause == nil || now.Sub(o.lastAttemptAt) > stableUptime
	o.cause = cause
	if first {
		o.retryAt, o.nextDelay = now, initialBackoff
		return true
	}
	o.retryAt = now.Add(max(o.nextDelay, min(attemptDurationFactor*o.attemptDuration, stableUptime)))
	o.nextDelay = min(2*o.nextDelay, maxBackoff)
	return false
}
