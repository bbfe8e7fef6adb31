package dashboard

import (
	"fmt"
	"slices"
	"time"
)

// timeScale maps times to positions from 0 to 100. It is linear, except that it compresses gaps that would
// make all other intervals invisible, such as a three-day timer after one second of work.
type timeScale struct {
	// times is sorted, and positions[i] is the position of times[i].
	times     []time.Time
	positions []float64
	// compressedGaps holds the indexes of the times at which a compressed gap ends.
	compressedGaps []int
}

// newTimeScale requires at least one time. It sorts times in place.
func newTimeScale(times []time.Time) timeScale {
	slices.SortFunc(times, time.Time.Compare)
	s := timeScale{times: slices.CompactFunc(times, time.Time.Equal), positions: []float64{0}}
	if len(s.times) == 1 {
		s.times = append(s.times, s.times[0].Add(time.Millisecond))
	}
	var gaps []time.Duration
	for i, t := range s.times[1:] {
		gaps = append(gaps, t.Sub(s.times[i]))
	}
	threshold, compressedLength := findGapThreshold(gaps)
	for i, gap := range gaps {
		if gap > threshold {
			gap = compressedLength
			s.compressedGaps = append(s.compressedGaps, i+1)
		}
		s.positions = append(s.positions, s.positions[i]+float64(gap))
	}
	totalWidth := s.positions[len(gaps)]
	for i := range s.positions {
		s.positions[i] *= 100 / totalWidth
	}
	return s
}

// findGapThreshold returns the longest gap that is drawn to scale, and the length at which each longer gap is
// drawn. The shortest compressed gap is the first that exceeds minRatio times the sum of two or more shorter
// ones. The compressed gaps together take a quarter of the width.
func findGapThreshold(gaps []time.Duration) (threshold, compressedLength time.Duration) {
	const (
		minRatio         = 10
		minCompressedGap = 10 * time.Second
	)
	var sum time.Duration
	for i, gap := range slices.Sorted(slices.Values(gaps)) {
		if i > 1 && gap > minCompressedGap && gap/minRatio > sum {
			return threshold, max(sum/3/time.Duration(len(gaps)-i), 1)
		}
		threshold = gap
		sum += gap
	}
	return threshold, 0
}

// getExtent returns the range between two of s.times, at least minWidth wide.
func (s timeScale) getExtent(from, to time.Time, minWidth float64) extent {
	x := s.getPosition(from)
	width := max(s.getPosition(to)-x, minWidth)
	return extent{X: fmt.Sprintf("%.2f%%", x), Width: fmt.Sprintf("%.2f%%", width)}
}

// getPosition requires that t is one of s.times.
func (s timeScale) getPosition(t time.Time) float64 {
	i, _ := slices.BinarySearchFunc(s.times, t, time.Time.Compare)
	return s.positions[i]
}

// getTime is the inverse of getPosition, and interpolates between s.times.
func (s timeScale) getTime(position float64) time.Time {
	i, _ := slices.BinarySearch(s.positions, position)
	i = min(max(i, 1), len(s.positions)-1)
	fraction := (position - s.positions[i-1]) / (s.positions[i] - s.positions[i-1])
	return s.times[i-1].Add(time.Duration(fraction * float64(s.times[i].Sub(s.times[i-1]))))
}
