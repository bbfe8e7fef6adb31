package query

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// ListParked returns a page of a hub's parked work.
func (v View) ListParked(hub string, r *protocol.ListParkedRequest) (*protocol.ListParkedResponse, error) {
	rows, token, err := v.scanPage(kv.ParkedTable.Prefix(hub), r.ContinuationToken)
	list := &protocol.ListParkedResponse{ContinuationToken: token}
	for _, row := range rows {
		task := kv.Decode[protocol.Task](row.Value)
		list.Parked = append(list.Parked, &protocol.ParkedTask{
			InstanceId: task.Target,
			Kind:       task.Kind.DisplayName(),
			Name:       task.Name,
			CrashCount: int32(task.CrashCount),
			Since:      records.ToTimestamp(task.ParkedAt),
		})
	}
	return list, err
}
