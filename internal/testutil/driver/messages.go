package driver

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Short names of the run statuses.
const (
	Pending        = protocol.OrchestrationStatus_PENDING
	Running        = protocol.OrchestrationStatus_RUNNING
	Suspended      = protocol.OrchestrationStatus_SUSPENDED
	Completed      = protocol.OrchestrationStatus_COMPLETED
	Failed         = protocol.OrchestrationStatus_FAILED
	Terminated     = protocol.OrchestrationStatus_TERMINATED
	ContinuedAsNew = protocol.OrchestrationStatus_CONTINUED_AS_NEW
)

// NewPayload returns a payload that is present even if value is empty.
func NewPayload(value string) protocol.Payload { return wrapperspb.String(value) }

// Sample values, which tests must not modify.
var (
	SampleFailure      = &protocol.TaskFailureDetails{ErrorType: "Boom", ErrorMessage: "it broke"}
	SampleTraceContext = &protocol.TraceContext{TraceParent: "00-trace-span-01", TraceState: NewPayload("vendor=1")}
)

// FromNow returns the current time plus offset.
func FromNow(offset time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(time.Now().Add(offset))
}

// NewControlRequest returns a suspend, resume or rewind request for the run id.
func NewControlRequest(id string) *protocol.RunControlRequest {
	return &protocol.RunControlRequest{InstanceId: id}
}

// NewInstanceBatch returns a batch of the instance ids in list.
func NewInstanceBatch(list ...string) *protocol.InstanceBatch {
	return &protocol.InstanceBatch{InstanceIds: list}
}

// NewReplaceRequest returns a request that starts the orchestration "other" in place of a run whose status is in
// replaceable.
func NewReplaceRequest(id string, replaceable ...protocol.OrchestrationStatus) *protocol.CreateInstanceRequest {
	return &protocol.CreateInstanceRequest{
		InstanceId: id, Name: "other", OrchestrationIdReusePolicy: &protocol.OrchestrationIdReusePolicy{
			ReplaceableStatus: replaceable,
		},
	}
}

// NewPurgeRequest returns a non-recursive purge request for the run or entity id.
func NewPurgeRequest(id string) *protocol.PurgeInstancesRequest {
	return &protocol.PurgeInstancesRequest{Request: &protocol.PurgeInstancesRequest_InstanceId{InstanceId: id}}
}

// The messages to entities leave the sender out, as Python and .NET do.

// NewOrchestrationFilters returns a filter for these versions of the orchestration "flow", or for all if there are
// none.
func NewOrchestrationFilters(versions ...string) []*protocol.OrchestrationFilter {
	return []*protocol.OrchestrationFilter{{Name: "flow", Versions: versions}}
}
