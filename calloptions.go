package perdure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"
	"unicode/utf8"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Each kind of call has its own option type, so that the compiler rejects an option that the call does not
// support.
type (
	// StartOption is [ID], [Tags], [At], [Delay], [Replace], [ReplaceLive] or [IdempotencyKey].
	StartOption interface {
		callOption
		forStart()
	}
	// ChildOption is [ID], [Tags] or [Replace].
	ChildOption interface {
		callOption
		forChild()
	}
	// LaunchOption is [ID], [At], [Delay] or [Replace].
	LaunchOption interface {
		callOption
		forLaunch()
	}
	// SignalOption is [At], [Delay] or [IdempotencyKey].
	SignalOption interface {
		callOption
		forSignal()
	}
	// RaiseOption is [IdempotencyKey].
	RaiseOption interface {
		callOption
		forRaise()
	}
	// CallOption is [IdempotencyKey].
	CallOption = RaiseOption
)

// The options that apply to several kinds of call.
type (
	// IDOption is [ID] or [Replace].
	IDOption interface {
		StartOption
		ChildOption
		LaunchOption
	}
	// TagsOption is what [Tags] returns.
	TagsOption interface {
		StartOption
		ChildOption
	}
	// TimeOption is [At] or [Delay].
	TimeOption interface {
		StartOption
		LaunchOption
		SignalOption
	}
	// KeyOption is what [IdempotencyKey] returns.
	KeyOption interface {
		StartOption
		SignalOption
		RaiseOption
	}
)

type callOption interface{ applyTo(*callSettings) }

type callSettings struct {
	id, idempotencyKey string
	tags               map[string]string
	at                 time.Time
	delay              time.Duration
	reuse              model.ReusePolicy
	err                error
}

type callOptionFunc func(*callSettings)

func (o callOptionFunc) applyTo(s *callSettings) { o(s) }
func (callOptionFunc) forStart()                 {}
func (callOptionFunc) forChild()                 {}
func (callOptionFunc) forLaunch()                {}
func (callOptionFunc) forSignal()                {}
func (callOptionFunc) forRaise()                 {}

func applyCallOptions[O callOption](options []O) callSettings {
	if len(options) == 0 {
		return callSettings{} // avoids the allocation of s, which escapes
	}
	var s callSettings
	for _, o := range options {
		o.applyTo(&s)
	}
	return s
}

// getScheduledTime returns the zero time for a call that is not delayed.
func (s callSettings) getScheduledTime(now func() time.Time) time.Time {
	if s.delay > 0 {
		return now().Add(s.delay)
	}
	return s.at
}

// ID sets the id of the new run: any printable text that does not start with @. The default is a new UUID.
func ID(id string) IDOption {
	return callOptionFunc(func(s *callSettings) {
		s.id = id
		s.err = cmp.Or(s.err, markInvalid(protocol.CheckInstanceID(id)))
	})
}

// Tags attaches immutable labels to the new run. A child also inherits the tags of its parent.
func Tags(tags map[string]string) TagsOption {
	return callOptionFunc(func(s *callSettings) {
		s.tags = maps.Clone(tags)
		for name, value := range tags {
			if !utf8.ValidString(name) || !utf8.ValidString(value) {
				s.err = markInvalid(fmt.Errorf("tag %.100q or its value is not valid UTF-8", name))
			}
		}
	})
}

// At schedules a start or a signal for the time t. The default, the zero time and a time in the past all mean
// immediately.
func At(t time.Time) TimeOption {
	return callOptionFunc(func(s *callSettings) { s.at, s.delay = t, 0 })
}

// Delay schedules a start or a signal for d from now. The default, zero and a negative d all mean immediately.
func Delay(d time.Duration) TimeOption {
	return callOptionFunc(func(s *callSettings) { s.at, s.delay = time.Time{}, d })
}

// Replace lets a start reuse the id of a finished run, whose history is deleted. By default a start with an id
// that is in use returns [ErrExists].
func Replace() IDOption {
	return callOptionFunc(func(s *callSettings) { s.reuse = model.ReplaceFinished })
}

// ReplaceLive is like [Replace], and also terminates an unfinished run to reuse its id.
func ReplaceLive() StartOption {
	return callOptionFunc(func(s *callSettings) { s.reuse = model.ReplaceLive })
}

// IdempotencyKey makes a start, a signal, a call or an event apply at most once, however often and by whichever
// client it is sent with key, within the server's deduplication window (24 hours by default). A duplicate
// succeeds like the first request and returns the same run or the same result. A duplicate start whose run no
// longer exists returns [ErrPurged].
//
// The scope of key is the declared name and the target. Inputs are not compared. An empty key is [ErrInvalid].
// With a server other than Perdure the error is errors.ErrUnsupported.
func IdempotencyKey(key string) KeyOption {
	return callOptionFunc(func(s *callSettings) {
		s.idempotencyKey = key
		if key == "" {
			s.err = markInvalid(errors.New("the idempotency key is empty"))
		}
	})
}
