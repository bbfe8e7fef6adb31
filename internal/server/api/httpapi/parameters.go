package httpapi

import (
	"github.com/xhit/go-str2duration/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/perdure-dev/perdure/internal/model"
)

const (
	maxWait         = time.Hour
	defaultPageSize = 100
	maxPageSize     = 1000
)

// duration is a non-negative duration. isSet distinguishes 0 from an absent parameter.
type duration struct {
	value time.Duration
	isSet bool
}

// UnmarshalText parses a number without a unit as seconds.
func (d *duration) UnmarshalText(text []byte) error {
	withUnit := string(text)
	if _, err := strconv.ParseFloat(withUnit, 64); err == nil {
		withUnit += "s"
	}
	value, err := str2duration.ParseDuration(withUnit)
	if err != nil || value < 0 {
		return fmt.Errorf("%.40q is not a time such as 500ms, 30s, 15m or 2d", text)
	}
	*d = duration{value: value, isSet: true}
	return nil
}

// waitTimeout is how long a request blocks for a result. It is at most maxWait.
type waitTimeout struct{ duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *waitTimeout) UnmarshalText(text []byte) error {
	err := t.duration.UnmarshalText(text)
	if t.value > maxWait {
		return fmt.Errorf("%.40s is above the limit of 1h", text)
	}
	return err
}

// timestamp is an RFC 3339 time in a query or a filter. value is nil if the parameter is absent,
// so that the zero time is a valid bound.
type timestamp struct{ value *timestamppb.Timestamp }

// UnmarshalText reads a space as the + of a UTC offset, because query decoding turns an unescaped + into a space.
func (t *timestamp) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, strings.ReplaceAll(string(text), " ", "+"))
	if err != nil {
		return fmt.Errorf("%.40q is not a time such as 2030-01-31T09:00:00Z", text)
	}
	t.value = timestamppb.New(parsed)
	return nil
}

// resolveScheduledTime returns nil, which means immediately, if neither at nor delay is set.
func resolveScheduledTime(at timestamp, delay duration) (*timestamppb.Timestamp, error) {
	switch {
	case !delay.isSet:
		return at.value, nil
	case at.value != nil:
		return nil, newBadRequest("set at or delay, not both")
	default:
		return timestamppb.New(time.Now().Add(delay.value)), nil
	}
}

// pageSize is between 1 and maxPageSize, or 0 if the parameter is absent.
type pageSize int32

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *pageSize) UnmarshalText(text []byte) error {
	size, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || size < 1 || size > maxPageSize {
		return fmt.Errorf("%.40q is not an integer between 1 and %d", text, maxPageSize)
	}
	*s = pageSize(size)
	return nil
}

func (s pageSize) getOrDefault() int32 { return cmp.Or(int32(s), defaultPageSize) }

type reusePolicy model.ReusePolicy

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *reusePolicy) UnmarshalText(text []byte) error {
	if model.ReusePolicy(text).GetReplaceableStatuses() == nil {
		return fmt.Errorf("%.40q is not one of %s, %s", text, model.ReplaceFinished, model.ReplaceLive)
	}
	*p = reusePolicy(text)
	return nil
}

// reasonText rejects invalid UTF-8, which the request builders would replace with U+FFFD.
type reasonText string

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *reasonText) UnmarshalText(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not valid UTF-8")
	}
	*t = reasonText(text)
	return nil
}
