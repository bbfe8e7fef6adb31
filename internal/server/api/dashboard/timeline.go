package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
)

// windowSize is the maximum number of steps or events on a page.
const windowSize = 100

// window is the part of a long list that a page shows. Its indexes are 1-based and inclusive.
type window struct {
	From, To, Total int
	// Previous, Next and Last are the first indexes of those windows, or zero if there is none on that side.
	Previous, Next, Last int
}

// selectWindow returns the window that starts at from, or the last one if from is past the end:
// a history can shrink while a page is open.
func selectWindow[T any](all []T, from int) ([]T, window) {
	last := max(len(all)-1, 0)/windowSize*windowSize + 1
	if from > len(all) {
		from = last
	}
	w := window{From: max(from, 1), Total: len(all)}
	w.To = min(w.From+windowSize-1, w.Total)
	if w.From > 1 {
		w.Previous = max(w.From-windowSize, 1)
	}
	if w.To < w.Total {
		w.Next = w.To + 1
		w.Last = last
	}
	return all[w.From-1 : w.To], w
}

// The CSS classes that color a step or a gauge.
const (
	classRunning   = "running"
	classCompleted = "completed"
	classFailed    = "failed"
)

var classesByPhase = map[model.StepPhase]string{
	model.PhaseInstant:   "instant",
	model.PhasePending:   classRunning,
	model.PhaseCompleted: classCompleted,
	model.PhaseFailed:    classFailed,
	model.PhaseCanceled:  "terminated",
}

// timeline is a window of steps, drawn over the time range that they cover.
type timeline struct {
	Bars []bar
	// Ticks are the evenly spaced axis labels, as durations since the run was created.
	Ticks []string
	// CompressedGaps are the intervals that are not drawn to scale.
	CompressedGaps []extent
}

// extent is a horizontal range of the timeline, as CSS percentages.
type extent struct{ X, Width string }

// bar is the row of one step.
type bar struct {
	*model.Step
	extent
	// Name is the step's name or, for a timer, its duration.
	Name  string
	Class string
	// QueuedWidth is the width of the part before a lock was granted. It is empty for other kinds of steps.
	QueuedWidth string
	Duration    string
	// InputPreview is the input, if steps with the same name have different inputs, as in a fan-out.
	InputPreview string
}

func buildTimeline(steps []*model.Step, runCreated time.Time) timeline {
	var result timeline
	if len(steps) == 0 {
		return result
	}
	now := time.Now()
	var times []time.Time
	for _, step := range steps {
		times = append(times, step.Start, cmp.Or(step.Granted, step.Start), cmp.Or(step.End, now))
	}
	scale := newTimeScale(times)
	for _, step := range steps {
		row := newBar(step, scale, cmp.Or(step.End, now))
		hasOtherInput := func(other *model.Step) bool {
			return other.Name == step.Name && other.Input.GetValue() != step.Input.GetValue()
		}
		if slices.ContainsFunc(steps, hasOtherInput) {
			row.InputPreview = step.Input.GetValue()
		}
		result.Bars = append(result.Bars, row)
	}
	for _, i := range scale.compressedGaps {
		result.CompressedGaps = append(result.CompressedGaps, scale.getExtent(scale.times[i-1], scale.times[i], 0))
	}
	for _, position := range []float64{0, 25, 50, 75, 100} {
		result.Ticks = append(result.Ticks, formatDuration(scale.getTime(position).Sub(runCreated)))
	}
	return result
}

func newBar(step *model.Step, scale timeScale, end time.Time) bar {
	const minVisibleWidth = 0.7
	row := bar{
		Step:     step,
		extent:   scale.getExtent(step.Start, end, minVisibleWidth),
		Name:     step.Name,
		Class:    classesByPhase[step.Phase],
		Duration: formatDuration(end.Sub(step.Start)),
	}
	if step.Kind == model.StepTimer {
		row.Name = formatDuration(step.Due.Sub(step.Start))
	}
	if step.Kind == model.StepLock || step.Kind == model.StepTransaction {
		row.QueuedWidth = scale.getExtent(step.Start, cmp.Or(step.Granted, end), 0).Width
	}
	return row
}
