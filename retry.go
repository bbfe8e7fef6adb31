package perdure

import (
	"cmp"
	"math"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// RetryPolicy configures how an orchestration retries a failed call, with exponential backoff on durable timers.
// The zero value makes 5 attempts: immediately, and then after 1, 2, 4 and 8 seconds.
//
// A policy determines the history, so a change of Attempts, Within or If needs a new [Version] of the calling
// orchestration while runs are in flight.
type RetryPolicy struct {
	// Attempts is the maximum number of attempts, including the first. Zero means 5, and a negative value no
	// limit.
	Attempts int
	// First is the delay before the second attempt. Zero means one second.
	First time.Duration
	// Factor is the backoff multiplier for each further delay. Zero means 2, and any other value must be at
	// least 1.
	Factor float64
	// Longest is the maximum delay. Zero means one hour, or First if that is longer.
	Longest time.Duration
	// Within is the time after the first attempt beyond which no attempt starts. Zero means no limit.
	Within time.Duration
	// If selects the errors to retry, and must be deterministic. Nil selects all. [Permanent] errors are never
	// retried.
	If func(error) bool
}

// Retry applies policy whenever an orchestration calls the activity, child orchestration or operation. It also
// applies to each signal of the operation, which blocks its entity's queue between attempts. The default is one
// attempt.
func Retry(policy RetryPolicy) Option {
	policy.Attempts = cmp.Or(policy.Attempts, 5)
	policy.First = cmp.Or(policy.First, time.Second)
	policy.Factor = cmp.Or(policy.Factor, 2)
	policy.Longest = cmp.Or(policy.Longest, max(time.Hour, policy.First))
	return func(d *declaration) {
		d.requireThat(policy.First > 0, "RetryPolicy.First cannot be negative, got %v", policy.First)
		d.requireThat(policy.Longest > 0, "RetryPolicy.Longest cannot be negative, got %v", policy.Longest)
		d.requireThat(policy.Within >= 0, "RetryPolicy.Within cannot be negative, got %v", policy.Within)
		d.requireThat(policy.Factor >= 1, "RetryPolicy.Factor must be at least 1, got %v", policy.Factor)
		d.retry = policy.getRetryDelay
		d.maxAttempts = policy.Attempts
	}
}

// getRetryDelay is the policy's replay.RetryFunc.
func (p *RetryPolicy) getRetryDelay(
	attemptCount int, elapsed time.Duration, failure *protocol.TaskFailureDetails,
) (delay time.Duration, shouldRetry bool) {
	isExhausted := p.Attempts > 0 && attemptCount >= p.Attempts
	if failure.IsNonRetriable || isExhausted || (p.If != nil && !p.If(decodeFailure(failure))) {
		return 0, false
	}
	delay = p.Longest
	if backoff := float64(p.First) * math.Pow(p.Factor, float64(attemptCount-1)); backoff < float64(p.Longest) {
		delay = time.Duration(backoff)
	}
	return delay, p.Within == 0 || delay <= p.Within-elapsed
}
