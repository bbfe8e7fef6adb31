package dashboard

import (
	"slices"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// waitRow is a group of equal waits, such as the activities of a fan-out.
type waitRow struct {
	model.Wait[string]
	Count int
}

func newWaitRow(wait *protocol.Wait) waitRow {
	const maxStalledBytes = 4000
	row := waitRow{Wait: model.NewWait[string](wait), Count: 1}
	row.Stalled = truncateText(maxStalledBytes, row.Stalled)
	return row
}

// IsBlocked reports whether the wait cannot end without an operator.
func (w waitRow) IsBlocked() bool { return w.NoWorker || w.Parked || w.Stalled != "" }

// textSegment is a part of a wait's description, followed by the id of a run or entity if ID is not empty.
type textSegment struct{ Text, ID string }

// SplitAtIDs splits the wait's description at the ids in it, so that a template can render them as links.
func (w waitRow) SplitAtIDs() (segments []textSegment) {
	ids := []string{w.LockedBy}
	if w.Kind == "child" || w.Kind == "entity" || w.Kind == "lock" {
		ids = []string{w.Name, w.LockedBy}
	}
	rest := w.String()
	for _, id := range ids {
		if before, after, found := strings.Cut(rest, strconv.Quote(id)); found && id != "" {
			segments = append(segments, textSegment{Text: before, ID: id})
			rest = after
		}
	}
	return append(segments, textSegment{Text: rest})
}

// addWaits groups equal waits into rows, with the blocked ones first, and counts those beyond maxRows.
func (d *runData) addWaits(waits *protocol.Waits) {
	const maxRows = 8
	var blocked, others []waitRow
	for _, wait := range waits.GetWaits() {
		if row := newWaitRow(wait); row.IsBlocked() {
			blocked = mergeWaitRow(blocked, row)
		} else {
			others = mergeWaitRow(others, row)
		}
	}
	rows := slices.Concat(blocked, others)
	d.Waits = rows[:min(len(rows), maxRows)]
	d.OmittedWaitCount = int(waits.GetOmitted())
	for _, row := range rows[len(d.Waits):] {
		d.OmittedWaitCount += row.Count
	}
}

func mergeWaitRow(rows []waitRow, row waitRow) []waitRow {
	index := slices.IndexFunc(rows, func(other waitRow) bool { return other.Wait == row.Wait })
	if index < 0 {
		return append(rows, row)
	}
	rows[index].Count += row.Count
	return rows
}
