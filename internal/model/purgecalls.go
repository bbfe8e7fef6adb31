package model

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// The protocol has one request for purging a run and for deleting an entity, and the engine selects
// by the form of the id. The builders check that form, so that neither action can perform the other.

// NewPurgeCall builds the call that deletes a finished run and, if recursive is set, its finished
// descendants. It rejects an entity id.
func NewPurgeCall(runID string, recursive bool) (protocol.Call, error) {
	if err := checkNoEntityID(runID); err != nil {
		return nil, err
	}
	return &protocol.Request_Purge{Purge: &protocol.PurgeInstancesRequest{
		Request:         &protocol.PurgeInstancesRequest_InstanceId{InstanceId: runID},
		Recursive:       recursive,
		IsOrchestration: true,
	}}, nil
}

// NewPurgeBatchCall builds the call that deletes the finished ones of up to [protocol.MaxBatchIDs]
// runs. It rejects an entity id. An empty runIDs deletes nothing. The call has its own copy of runIDs.
func NewPurgeBatchCall(runIDs []string, recursive bool) (protocol.Call, error) {
	if err := checkNoEntityID(runIDs...); err != nil {
		return nil, err
	}
	batch := &protocol.InstanceBatch{InstanceIds: slices.Clone(runIDs)}
	return &protocol.Request_Purge{Purge: &protocol.PurgeInstancesRequest{
		Request:         &protocol.PurgeInstancesRequest_InstanceBatch{InstanceBatch: batch},
		Recursive:       recursive,
		IsOrchestration: true,
	}}, nil
}

func checkNoEntityID(ids ...string) error {
	if i := slices.IndexFunc(ids, protocol.IsEntityID); i >= 0 {
		return protocol.Errorf(protocol.CodeInvalidArgument,
			"purge does not apply to %.300q: an id that starts with @ identifies an entity", ids[i])
	}
	return nil
}

// PurgeFilter selects finished runs. The zero value selects all of them.
type PurgeFilter struct {
	Statuses []Status
	// CreatedFrom and CreatedTo are nil for no bound.
	CreatedFrom, CreatedTo *timestamppb.Timestamp
	// Recursive also selects the finished descendants of the matching runs.
	Recursive bool
	// Timeout, if positive, bounds the duration of one call. The reply's IsComplete is then false if
	// matching runs remain.
	Timeout time.Duration
}

// NewPurgeFilterCall builds the call that deletes the finished runs that match filter.
func NewPurgeFilterCall(filter PurgeFilter) protocol.Call {
	wireFilter := &protocol.PurgeInstanceFilter{
		RuntimeStatus:   filter.Statuses,
		CreatedTimeFrom: filter.CreatedFrom,
		CreatedTimeTo:   filter.CreatedTo,
	}
	if filter.Timeout > 0 {
		wireFilter.Timeout = durationpb.New(filter.Timeout)
	}
	return &protocol.Request_Purge{Purge: &protocol.PurgeInstancesRequest{
		Request:         &protocol.PurgeInstancesRequest_PurgeInstanceFilter{PurgeInstanceFilter: wireFilter},
		Recursive:       filter.Recursive,
		IsOrchestration: true,
	}}
}

// NewDeleteEntityCall builds the call that deletes an entity's state without running its code. It
// rejects a run id. The reply counts zero deletions if the entity has no state. Send it with a request
// id: the entity's queue may run after the deletion, and a repeat would delete the new state.
func NewDeleteEntityCall(entityID string) (protocol.Call, error) {
	if !protocol.IsEntityID(entityID) {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument,
			"delete does not apply to %.300q: an entity id has the form @name@key", entityID)
	}
	return &protocol.Request_Purge{Purge: &protocol.PurgeInstancesRequest{
		Request: &protocol.PurgeInstancesRequest_InstanceId{InstanceId: entityID},
	}}, nil
}
