package statemachine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

func init() {
	handlers.Register(handleSkipOperation)
}

func handleSkipOperation(c command, _ *protocol.Request_SkipOperation) (protocol.ReplyBody, error) {
	e, err := c.getTargetEntity()
	if err != nil {
		return nil, err
	}
	return nil, c.skipOperation(e)
}

// An operation that cannot finish yet stays at the head of its entity's queue, which preserves the order of each
// sender's signals. That applies to a signal between two attempts, and to an operation that no connected worker
// implements. An operator can skip it.

// delayRetry records a failed attempt of the signal at the head of the queue. The caller must call advanceEntity
// next.
func (m *Machine) delayRetry(e *entityState, retry *protocol.SignalRetry) {
	const maxDelay = 100 * 365 * 24 * time.Hour // keeps the time within int64 nanoseconds
	message, _ := e.getActiveQueue().At(m.db, 0)
	e.FailedAttempts++
	e.FirstFailure = cmp.Or(e.FirstFailure, m.now.UnixNano())
	e.RetryAt = m.now.Add(min(max(retry.Delay.AsDuration(), time.Millisecond), maxDelay)).UnixNano()
	reason := fmt.Sprintf(
		"attempt %d of the signal %q failed: %s",
		e.FailedAttempts,
		message.GetOperation().GetName(),
		retry.FailureDetails.GetErrorMessage(),
	)
	e.Stalled = protocol.TruncateText(reason, maxStallBytes)
}

func (e *entityState) resetAttempts() { e.FailedAttempts, e.FirstFailure, e.RetryAt = 0, 0, 0 }

// skipOperation fails the operation that blocks the queue: a caller gets the failure, and a signal joins the failed signals.
func (m *Machine) skipOperation(e *entityState) error {
	var cause string
	switch {
	case e.Task == 0:
	case e.Stalled != "":
		cause = e.Stalled
	case e.HasParked:
		cause = "it was parked"
	case !m.workers.Serves(e.GetTaskQueue()):
		cause = "no connected worker has its code"
	}
	if cause == "" {
		return protocol.Errorf(protocol.CodeFailedPrecondition, "entity %q has no blocked operation to skip", e.Ref.ID)
	}
	e.FailedAttempts-- // a skip does not count as an attempt
	m.failNextOperation(
		e,
		&protocol.TaskFailureDetails{
			ErrorType:      protocol.SkippedFailure,
			ErrorMessage:   "the operation was skipped: " + cause,
			IsNonRetriable: true,
		},
	)
	return nil
}
