package model

import (
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// In every query, a zero field matches everything, a PageSize of zero selects the server's default, and
// Cursor is the continuation token of the previous page.

// RunQuery selects a page of runs: the newest first or, with an IDPrefix, by id.
type RunQuery struct {
	Statuses               []Status
	CreatedFrom, CreatedTo *timestamppb.Timestamp
	IDPrefix               string
	// IncludePayloads also fetches each run's input, output and custom status.
	IncludePayloads bool
	PageSize        int32
	Cursor          string
}

// NewListRunsCall builds the call that returns one page of runs.
func NewListRunsCall(query RunQuery) protocol.Call {
	wireQuery := &protocol.InstanceQuery{
		RuntimeStatus:         query.Statuses,
		CreatedTimeFrom:       query.CreatedFrom,
		CreatedTimeTo:         query.CreatedTo,
		InstanceIdPrefix:      protocol.Optional(query.IDPrefix),
		FetchInputsAndOutputs: query.IncludePayloads,
		MaxInstanceCount:      query.PageSize,
		ContinuationToken:     protocol.Optional(query.Cursor),
	}
	return &protocol.Request_QueryInstances{QueryInstances: &protocol.QueryInstancesRequest{Query: wireQuery}}
}

// FinishedRunQuery selects a page of the ids of finished runs, by descending completion time.
type FinishedRunQuery struct {
	Statuses                   []Status
	CompletedFrom, CompletedTo *timestamppb.Timestamp
	PageSize                   int32
	Cursor                     string
}

// NewListFinishedIDsCall builds the call that returns one page of the ids of finished runs.
func NewListFinishedIDsCall(query FinishedRunQuery) protocol.Call {
	return &protocol.Request_ListIds{ListIds: &protocol.ListInstanceIdsRequest{
		RuntimeStatus:     query.Statuses,
		CompletedTimeFrom: query.CompletedFrom,
		CompletedTimeTo:   query.CompletedTo,
		PageSize:          query.PageSize,
		LastInstanceKey:   protocol.Optional(query.Cursor),
	}}
}

// EntityQuery selects a page of entities, by name and key.
type EntityQuery struct {
	// IDPrefix is a prefix of @name@key.
	IDPrefix                 string
	ModifiedFrom, ModifiedTo *timestamppb.Timestamp
	IncludeState             bool
	// IncludeStateless also selects entities that have a lock or queued operations, but no state.
	IncludeStateless bool
	PageSize         int32
	Cursor           string
}

// NewListEntitiesCall builds the call that returns one page of entities.
func NewListEntitiesCall(query EntityQuery) protocol.Call {
	wireQuery := &protocol.EntityQuery{
		InstanceIdStartsWith: protocol.Optional(query.IDPrefix),
		LastModifiedFrom:     query.ModifiedFrom,
		LastModifiedTo:       query.ModifiedTo,
		IncludeState:         query.IncludeState,
		IncludeTransient:     query.IncludeStateless,
		ContinuationToken:    protocol.Optional(query.Cursor),
	}
	if query.PageSize != 0 {
		wireQuery.PageSize = wrapperspb.Int32(query.PageSize)
	}
	return &protocol.Request_QueryEntities{QueryEntities: &protocol.QueryEntitiesRequest{Query: wireQuery}}
}

// NewListParkedCall builds the call that returns one page of parked tasks.
func NewListParkedCall(cursor string) protocol.Call {
	return &protocol.Request_ListParked{ListParked: &protocol.ListParkedRequest{ContinuationToken: cursor}}
}

// NewListFailedSignalsCall builds the call that returns one page of an entity's failed signals. An
// empty entityID selects all entities of the hub.
func NewListFailedSignalsCall(entityID, cursor string) protocol.Call {
	request := &protocol.ListFailedSignalsRequest{InstanceId: entityID, ContinuationToken: cursor}
	return &protocol.Request_ListFailedSignals{ListFailedSignals: request}
}

// NewGetRunCall builds the call that reads a run. For an unknown run, the reply's Exists is false.
func NewGetRunCall(runID string, includePayloads bool) protocol.Call {
	request := &protocol.GetInstanceRequest{InstanceId: runID, GetInputsAndOutputs: includePayloads}
	return &protocol.Request_GetInstance{GetInstance: request}
}

// NewGetEntityCall builds the call that reads an entity with its state. For an entity without a state,
// the reply's Exists is false.
func NewGetEntityCall(entityID string) protocol.Call {
	return &protocol.Request_GetEntity{GetEntity: &protocol.GetEntityRequest{InstanceId: entityID, IncludeState: true}}
}

// NewGetWaitsCall builds the call that reports what a run, or an entity's queue, waits for.
func NewGetWaitsCall(id string) protocol.Call {
	return &protocol.Request_GetWaits{GetWaits: &protocol.GetInstanceRequest{InstanceId: id}}
}

// NewGetHistoryCall builds the call that reads the history of a run's current execution.
func NewGetHistoryCall(runID string) protocol.Call {
	return &protocol.Request_History{History: &protocol.StreamInstanceHistoryRequest{InstanceId: runID}}
}
