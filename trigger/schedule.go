package trigger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// Schedule says when a [Cron] ticks.
type Schedule struct {
	// Expression has cron's five fields, or six with the seconds first as on Azure, or is one such as "@daily".
	Expression string `json:"expression"`
	// Zone is a name such as "Europe/Amsterdam". The default is UTC. A program that may run where the system
	// has no zone data should import time/tzdata.
	Zone string `json:"zone,omitempty"`
}

// parsedSchedule is a validated Schedule. spec is in UTC and zone is applied here, because the cron library drops
// ticks around a daylight saving transition.
type parsedSchedule struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

var cronParser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).
	WithMaxSearchYears(8) // the longest wait for 29 February

func (s Schedule) parse() (parsedSchedule, error) {
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		return parsedSchedule{}, err
	}
	if s.Zone == "Local" || strings.Contains(s.Expression, "TZ=") {
		return parsedSchedule{}, errors.New("give the time zone in Zone and by its name, so that every replica has the same")
	}
	parsed, err := cronParser.Parse("CRON_TZ=UTC " + strings.TrimSpace(s.Expression))
	if err != nil {
		return parsedSchedule{}, fmt.Errorf("expression %q: %w", s.Expression, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return parsedSchedule{}, fmt.Errorf("expression %q names no times of day; write one such as */5 * * * *", s.Expression)
	}
	if spec.Next(time.Now()).IsZero() {
		return parsedSchedule{}, fmt.Errorf("expression %q never ticks", s.Expression)
	}
	return parsedSchedule{spec: spec, zone: zone}, nil
}

// findNextTick returns the first tick after t. It iterates over the periods in which the zone's offset is
// constant.
func (c parsedSchedule) findNextTick(t time.Time) time.Time {
	for at := t.In(c.zone); ; {
		start, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) { // ZoneBounds omits the last day of some leap years
			end = end.Add(24 * time.Hour)
		}
		tick := c.findFirstTickInPeriod(t, start, getZoneOffset(start.Add(-time.Second).In(c.zone)), getZoneOffset(at))
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		at = end
	}
}

// findFirstTickInPeriod returns the first tick after t in a period that began at start, when the offset changed.
func (c parsedSchedule) findFirstTickInPeriod(t, start time.Time, before, offset time.Duration) time.Time {
	first := func(from time.Time, offset time.Duration) time.Time {
		after := slices.MaxFunc([]time.Time{t, from.Add(-time.Second)}, time.Time.Compare)
		return c.spec.Next(after.UTC().Add(offset)).Add(-offset)
	}
	const everyHour = 1<<24 - 1
	if before > offset && c.spec.Hour&everyHour != everyHour { // the repeated wall clock times have already ticked
		return first(start.Add(before-offset), offset)
	}
	tick := first(start, offset)
	// A skipped wall clock time ticks at the instant that it has under the previous offset.
	if skipped := first(start, before); skipped.Before(start.Add(offset-before)) && skipped.Before(tick) {
		return skipped
	}
	return tick
}

func getZoneOffset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
