package query

import (
	"strconv"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// ListFailedSignals returns a page of the failed signals of a hub, or of one entity.
func (v View) ListFailedSignals(
	hub string,
	r *protocol.ListFailedSignalsRequest,
) (*protocol.ListFailedSignalsResponse, error) {
	prefix := kv.FailedSignalTable.Prefix(hub)
	if r.InstanceId != "" {
		id, err := protocol.NormalizeEntityID(r.InstanceId)
		if err != nil {
			return nil, protocol.NewInvalidError(err)
		}
		prefix = kv.FailedSignalTable.Prefix(hub, id)
	}
	rows, token, err := v.scanPage(prefix, r.ContinuationToken)
	page := &protocol.ListFailedSignalsResponse{ContinuationToken: token}
	for _, row := range rows {
		record := kv.Decode[protocol.FailedSignalRecord](row.Value)
		idStart, numberStart := len(kv.FailedSignalTable.Prefix(hub)), len(row.Key)-kv.NumberBytes
		page.Signals = append(page.Signals, &protocol.FailedSignal{
			InstanceId:     row.Key[idStart : numberStart-1],
			Id:             strconv.FormatUint(kv.ParseNumber([]byte(row.Key[numberStart:])), 10),
			Operation:      record.Operation.Name,
			Input:          record.Operation.Input,
			FailureDetails: record.FailureDetails,
			Attempts:       record.Attempts,
			FailedAt:       records.ToTimestamp(record.FailedAt),
		})
	}
	return page, err
}
