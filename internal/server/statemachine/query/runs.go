package query

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// ListInstances returns a page of runs: newest first, or by id if the query has an id prefix.
func (v View) ListInstances(hub string, q *protocol.InstanceQuery) (*protocol.QueryInstancesResponse, error) {
	position, err := decodeToken(q.GetContinuationToken().GetValue())
	if err != nil {
		return nil, err
	}
	scan := indexScan{
		index:    kv.CreatedIndex,
		hub:      hub,
		statuses: selectStatuses(records.AllStatuses, q.GetRuntimeStatus()),
		times:    newTimeRange(q.GetCreatedTimeFrom(), q.GetCreatedTimeTo()),
		before:   position,
	}
	runs := page[*protocol.OrchestrationState]{maxRows: clampPageSize(q.GetMaxInstanceCount())}
	withPayloads := q.GetFetchInputsAndOutputs()
	// filterRun returns nil for a run that does not match.
	filterRun := func(run *records.Run) *records.Run {
		if run == nil || !slices.Contains(scan.statuses, run.Status) || !scan.times.contains(run.Created) {
			return nil
		}
		if run.ChunkCount > 0 && (withPayloads || run.Status == protocol.OrchestrationStatus_FAILED) {
			v.db.PrefetchNumbered(kv.HistoryTable, run.Ref, 0, 1)
			v.db.PrefetchNumbered(kv.HistoryTable, run.Ref, run.ChunkCount-1, run.ChunkCount)
		}
		return run
	}
	addRun := func(run *records.Run) bool {
		return run == nil || runs.addRow(run.Describe(v.db, withPayloads, withPayloads))
	}

	var token protocol.Payload
	if idPrefix := q.GetInstanceIdPrefix().GetValue(); idPrefix != "" {
		decodeRun := func(ref kv.Ref, data []byte) *records.Run {
			run := &records.Run{Ref: ref}
			kv.Must(run.UnmarshalVT(data))
			return filterRun(run)
		}
		token = v.scanByID(
			idScan{table: kv.RunTable, hub: hub, idPrefix: idPrefix, position: position},
			decodeRun,
			addRun,
		)
	} else {
		token = v.scanNewestRuns(scan, runs.maxRows, filterRun, addRun)
	}
	return &protocol.QueryInstancesResponse{OrchestrationState: runs.rows, ContinuationToken: token}, nil
}

// scanNewestRuns is scanByID for up to maxCount runs of an index. It reads in
// phases, so that the records, and then what filter prefetches, take one round trip each.
func (v View) scanNewestRuns(
	scan indexScan,
	maxCount int,
	filter func(*records.Run) *records.Run,
	visit func(*records.Run) bool,
) protocol.Payload {
	positions, more := v.scanIndex(scan, maxCount)
	for _, position := range positions {
		v.db.Prefetch(kv.RunTable.Key(kv.Ref{Hub: scan.hub, ID: getPositionID(position)}))
	}
	runs := make([]*records.Run, len(positions))
	for i, position := range positions {
		runs[i] = records.ReadRun(v.db, kv.Ref{Hub: scan.hub, ID: getPositionID(position)})
	}
	for i, run := range runs {
		runs[i] = filter(run)
	}
	lastPosition := scan.before
	for i, run := range runs {
		if !visit(run) {
			return encodeToken(lastPosition)
		}
		lastPosition = positions[i]
	}
	if more {
		return encodeToken(lastPosition)
	}
	return nil
}
