package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

const (
	chartStep   = 2 * time.Second
	chartPoints = 60
	// rateWindow is the longest period over which the current rate is averaged.
	rateWindow = 10 * time.Second
)

// rateMeter derives rates from the engine's counters. It has no ticker: it takes a sample when the overview is
// rendered, so it knows only the average rate between two such requests.
type rateMeter struct {
	startTime time.Time

	mu           sync.Mutex
	samplesByHub map[string]sampleSeries
}

func newRateMeter() *rateMeter {
	return &rateMeter{startTime: time.Now(), samplesByHub: map[string]sampleSeries{}}
}

type sample struct {
	time     time.Time
	counters statemachine.Counters
	nodes    string // the addresses of the nodes that counters sums; empty without a cluster
}

// sampleSeries is sorted by time, and is never empty.
type sampleSeries []sample

// recordSample returns the hub's recent samples, ending with the new one.
func (m *rateMeter) recordSample(hub string, counters statemachine.Counters, nodes string) sampleSeries {
	m.mu.Lock()
	defer m.mu.Unlock()
	latest := sample{time: time.Now(), counters: counters, nodes: nodes}
	retained := m.samplesByHub[hub]
	if retained == nil {
		retained = sampleSeries{{time: m.startTime}}
	}
	// A node that joins the sum adds its whole total, which would appear as a spike, so the series restarts.
	if retained[len(retained)-1].nodes != nodes && counters != (statemachine.Counters{}) {
		m.samplesByHub[hub] = sampleSeries{latest}
		return m.samplesByHub[hub]
	}
	for len(retained) > 1 && latest.time.Sub(retained[1].time) > chartPoints*chartStep {
		retained = retained[1:]
	}
	all := append(slices.Clone(retained), latest)
	// These conditions bound the memory: many viewers add no samples, and an unused hub name adds no series.
	if latest.time.Sub(retained[len(retained)-1].time) >= chartStep/2 && counters != (statemachine.Counters{}) {
		m.samplesByHub[hub] = all
	}
	return all
}

// interpolateCount interpolates a counter between samples.
func (s sampleSeries) interpolateCount(counter statemachine.Counter, at time.Time) float64 {
	next, _ := slices.BinarySearchFunc(s, at, func(s sample, at time.Time) int { return s.time.Compare(at) })
	if next == 0 || next == len(s) {
		return float64(s[min(next, len(s)-1)].counters[counter])
	}
	before, after := s[next-1], s[next]
	fraction := float64(at.Sub(before.time)) / float64(after.time.Sub(before.time))
	return float64(before.counters[counter])*(1-fraction) + float64(after.counters[counter])*fraction
}

// computeRate returns the counter's increase per second, over the period that ends at end.
func (s sampleSeries) computeRate(counter statemachine.Counter, end time.Time, period time.Duration) float64 {
	return max(s.interpolateCount(counter, end)-s.interpolateCount(counter, end.Add(-period)), 0) / period.Seconds()
}

// gauge is one counter on the overview.
type gauge struct {
	Title, Class string
	Total        int
	Rate, Peak   string
	// Points is the SVG points attribute of a chart that is 100 wide and 30 high.
	Points string
}

func (s sampleSeries) buildGauge(title, class string, counter statemachine.Counter) gauge {
	latest := s[len(s)-1]
	rates := make([]float64, chartPoints)
	for i := range rates {
		rates[i] = s.computeRate(counter, latest.time.Add(-time.Duration(chartPoints-1-i)*chartStep), chartStep)
	}
	peak := slices.Max(rates)
	var line strings.Builder
	for i, rate := range rates {
		fmt.Fprintf(&line, "%.1f,%.1f ", 100*float64(i)/(chartPoints-1), 29-27*rate/max(peak, 1))
	}
	return gauge{
		Title:  title,
		Class:  class,
		Total:  int(latest.counters[counter]),
		Rate:   s.formatCurrentRate(counter),
		Peak:   formatRate(peak),
		Points: line.String(),
	}
}

// formatCurrentRate uses only the samples within rateWindow, and returns "…" if they are too few. An average
// since an older sample would misrepresent the current rate.
func (s sampleSeries) formatCurrentRate(counter statemachine.Counter) string {
	now := s[len(s)-1].time
	oldest := slices.IndexFunc(s, func(s sample) bool { return now.Sub(s.time) <= rateWindow })
	period := now.Sub(s[oldest].time)
	switch {
	case len(s) == 1:
		return "…"
	case s[len(s)-1].counters[counter] == s[max(oldest-1, 0)].counters[counter]:
		return "0"
	case period < chartStep/2:
		return "…"
	default:
		return formatRate(s.computeRate(counter, now, period))
	}
}

func formatRate(rate float64) string {
	if rate < 10 {
		return humanize.Ftoa(math.Round(rate*10) / 10)
	}
	return formatCount(int(math.Round(rate)))
}
