package perdure

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
)

// RateLimit limits the delivery rate of activities. All runs and workers of a task hub share it by its name.
// Create it with [NewRateLimit]: the zero value is invalid.
type RateLimit struct{ limit *protocol.RateLimit }

// NewRateLimit declares a limit of count deliveries in any sliding window of the duration window. Retries and
// redeliveries count, and the limit's state survives an engine restart.
func NewRateLimit(name string, count int, window time.Duration) RateLimit {
	return RateLimit{limit: &protocol.RateLimit{Name: name, Count: int64(count), Window: durationpb.New(window)}}
}

// Limit makes each delivery of an activity take a permit from limit. The default is no limit. A task without a
// permit waits in the engine, not on a worker. It requires a Perdure server: otherwise both the call and
// [StartWorker] fail with errors.ErrUnsupported.
func Limit(limit RateLimit) Option {
	return func(d *declaration) {
		d.requireThat(d.kind == activityKind, "only an activity has a rate limit")
		d.requireThat(limit.limit != nil, "its rate limit did not come from NewRateLimit")
		d.recordError(limit.limit.Check())
		d.limit = limit.limit
	}
}

// Throttled returns the error for an activity to return when a service has rate-limited it. The activity is
// redelivered after wait, and until then no activity that shares its rate limit is delivered. This is not a
// failure, and does not count as an attempt.
func Throttled(wait time.Duration) error { return sdkerrors.ThrottledError{Delay: wait} }

// ThrottledFor returns the wait of the error from [Throttled] that err wraps, or zero and false if there is
// none.
func ThrottledFor(err error) (wait time.Duration, throttled bool) {
	e, throttled := errors.AsType[sdkerrors.ThrottledError](err)
	return e.Delay, throttled
}
