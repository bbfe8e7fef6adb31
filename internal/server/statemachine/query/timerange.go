package query

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// timeRange is in Unix nanoseconds, and includes both its ends.
type timeRange struct{ from, to int64 }

// maxTime is one short of the greatest int64, so that adding one is safe.
const maxTime = math.MaxInt64 - 1

// newTimeRange takes nil for an open end.
func newTimeRange(from, to *timestamppb.Timestamp) timeRange {
	return timeRange{from: clampTime(from, 0), to: clampTime(to, maxTime)}
}

// clampTime also accepts times such as .NET's DateTime.MinValue and MaxValue.
func clampTime(at *timestamppb.Timestamp, fallback int64) int64 {
	switch {
	case at == nil:
		return fallback
	case at.Seconds < 0:
		return 0
	case at.Seconds >= maxTime/int64(time.Second):
		return maxTime
	default:
		return at.AsTime().UnixNano()
	}
}

func (r timeRange) contains(at int64) bool { return r.from <= at && at <= r.to }
