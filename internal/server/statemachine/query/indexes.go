package query

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// A position in an index is the end of a key: a run's time and then its id. So it holds across statuses.

func getPositionID(position string) string { return position[kv.NumberBytes:] }

// selectStatuses returns those of candidates that are in requested, or all if that is empty.
func selectStatuses(candidates, requested []protocol.OrchestrationStatus) []protocol.OrchestrationStatus {
	return slices.DeleteFunc(slices.Clone(candidates), func(status protocol.OrchestrationStatus) bool {
		return len(requested) > 0 && !slices.Contains(requested, status)
	})
}

// indexScan selects entries of an index by status and time.
type indexScan struct {
	index    kv.Table
	hub      string
	statuses []protocol.OrchestrationStatus
	times    timeRange
	// before excludes this position and all later ones. Empty excludes none.
	before string
}

// scanIndex merges the statuses, and returns up to maxCount positions, newest first. It reads that many keys for each status.
func (v View) scanIndex(scan indexScan, maxCount int) (positions []string, more bool) {
	hub := kv.Ref{Hub: scan.hub}
	for _, status := range scan.statuses {
		keys := kv.KeyRange(
			scan.index.IndexKey(hub, status, scan.times.from),
			scan.index.IndexKey(hub, status, scan.times.to+1),
		)
		keys.Reverse = true
		prefix := keys.Start[:len(keys.Start)-kv.NumberBytes]
		if scan.before != "" {
			keys.End = min(keys.End, prefix+scan.before)
		}
		rows, _ := v.db.Scan(keys, kv.Limit{Rows: maxCount + 1, Bytes: 1})
		for _, row := range rows {
			positions = append(positions, row.Key[len(prefix):])
		}
	}
	slices.Sort(positions)
	positions = slices.Compact(positions) // a run can change its status between two scans
	slices.Reverse(positions)
	return positions[:min(maxCount, len(positions))], len(positions) > maxCount
}

// scanIDs is scanIndex for the ids alone. nextPosition is "" after the last page.
func (v View) scanIDs(scan indexScan, maxCount int) (ids []string, nextPosition string) {
	positions, more := v.scanIndex(scan, maxCount)
	for _, position := range positions {
		ids = append(ids, getPositionID(position))
	}
	if more {
		nextPosition = positions[len(positions)-1]
	}
	return ids, nextPosition
}

// ListEndedIDs returns a page of the ids of finished runs, the last to end first.
func (v View) ListEndedIDs(hub string, r *protocol.ListInstanceIdsRequest) (*protocol.ListInstanceIdsResponse, error) {
	position, err := decodeToken(r.LastInstanceKey.GetValue())
	if err != nil {
		return nil, err
	}
	scan := indexScan{
		index:    kv.EndedIndex,
		hub:      hub,
		statuses: selectStatuses(records.TerminalStatuses, r.RuntimeStatus),
		times:    newTimeRange(r.CompletedTimeFrom, r.CompletedTimeTo),
		before:   position,
	}
	scan.times.to-- // the upper bound is exclusive
	ids, nextPosition := v.scanIDs(scan, clampPageSize(r.PageSize))
	return &protocol.ListInstanceIdsResponse{InstanceIds: ids, LastInstanceKey: encodeToken(nextPosition)}, nil
}

// ListPurgeableIDs returns a batch of the finished runs that match filter, from position, which is "" at
// first. It also returns the position of the next batch, or "" after the last.
func (v View) ListPurgeableIDs(
	hub string,
	filter *protocol.PurgeInstanceFilter,
	position string,
) (ids []string, nextPosition string) {
	return v.scanIDs(indexScan{
		index:    kv.CreatedIndex,
		hub:      hub,
		statuses: selectStatuses(records.TerminalStatuses, filter.RuntimeStatus),
		times:    newTimeRange(filter.CreatedTimeFrom, filter.CreatedTimeTo),
		before:   position,
	}, protocol.MaxBatchIDs)
}

// EndedRun is a finished run and the time at which it ended.
type EndedRun struct {
	ID string
	At time.Time
}

// ListOldestEnded returns a batch of the runs that ended with status at from or later, the first to end first.
func (v View) ListOldestEnded(hub string, status protocol.OrchestrationStatus, from time.Time) (runs []EndedRun) {
	ref := kv.Ref{Hub: hub}
	keys := kv.KeyRange(
		kv.EndedIndex.IndexKey(ref, status, from.UnixNano()),
		kv.EndedIndex.IndexKey(ref, status, maxTime),
	)
	rows, _ := v.db.Scan(keys, kv.Limit{Rows: protocol.MaxBatchIDs, Bytes: 1})
	for _, row := range rows {
		position := row.Key[len(keys.Start)-kv.NumberBytes:]
		endedAt := time.Unix(0, int64(kv.ParseNumber([]byte(position[:kv.NumberBytes]))))
		runs = append(runs, EndedRun{ID: getPositionID(position), At: endedAt})
	}
	return runs
}
