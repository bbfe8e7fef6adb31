package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is a non-negative time.Duration flag that also accepts days and weeks, such as 30d.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := str2duration.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a time such as 90s, 12h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// nonEmptyString is a flag that rejects "": otherwise an unset shell variable would disable a filter.
type nonEmptyString string

func (f *nonEmptyString) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("the value is empty")
	}
	*f = nonEmptyString(text)
	return nil
}

// timeValue is a date or time flag, in local time unless it has a zone. It is zero if the flag is absent.
type timeValue struct{ value time.Time }

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func (t *timeValue) UnmarshalText(text []byte) error {
	normalized := strings.Replace(strings.TrimSpace(string(text)), " ", "T", 1)
	for _, layout := range timeLayouts {
		parsed, err := time.ParseInLocation(layout, normalized, time.Local)
		if err != nil {
			continue
		}
		if parsed.Year() < 1970 { // the zero time would disable the filter
			return fmt.Errorf("%q is before 1970", text)
		}
		t.value = parsed
		return nil
	}
	return fmt.Errorf("%q is not a date such as 2030-12-31, 2030-12-31T18:00 or 2030-12-31T18:00:00Z", text)
}

// pastTimeValue is a timeValue that also accepts a Duration before now.
type pastTimeValue struct{ timeValue }

func (p *pastTimeValue) UnmarshalText(text []byte) error {
	var ago Duration
	if ago.UnmarshalText(text) == nil {
		p.value = time.Now().Add(-time.Duration(ago))
		return nil
	}
	if err := p.timeValue.UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, nor an age such as 12h or 30d", err)
	}
	return nil
}

type scheduleFlags struct {
	At    timeValue `xor:"when" placeholder:"DATE" help:"Not before this time, such as 2030-12-31T18:00."`
	Delay Duration  `xor:"when" placeholder:"TIME" help:"Not before this much time has passed, such as 15m."`
}

// getScheduledTime returns the zero time if neither flag is set.
func (f scheduleFlags) getScheduledTime() time.Time {
	if f.Delay > 0 {
		return time.Now().Add(time.Duration(f.Delay))
	}
	return f.At.value
}
