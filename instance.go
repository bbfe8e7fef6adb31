package perdure

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Status is the lifecycle state of a run.
type Status string

// The statuses of a run. Completed, Failed and Terminated are terminal.
const (
	Pending    Status = "pending"
	Running    Status = "running"
	Suspended  Status = "suspended"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Terminated Status = "terminated"
)

func parseStatuses(statuses []Status) ([]model.Status, error) {
	parsed, err := model.ParseStatuses(statuses)
	return parsed, Permanent(toSDKError(err))
}

// Instance describes a run of any orchestration. A field that does not apply is zero.
type Instance struct {
	ID, Name, Version string
	Status            Status
	// ParentID is the id of the run that started this one as a child.
	ParentID string
	Tags     map[string]string

	Created, Updated, Scheduled, Ended time.Time

	Input, Output, CustomStatus json.RawMessage
	Failure                     *Failure
	// Stalled is empty, or gives the reason why no worker can advance the run: a panic, a replay mismatch, a
	// step on another goroutine, or a payload that does not decode as its declared type.
	Stalled string
}

// Instance returns the current state of a run, with its payloads. For an unknown id, found is false and err is
// nil.
func (c *Client) Instance(ctx context.Context, id string) (run Instance, found bool, err error) {
	reply, err := c.sendIdempotent(ctx, model.NewGetRunCall(id, true))
	if err != nil || !reply.GetInstance().GetExists() {
		return Instance{}, false, err
	}
	return newInstance(reply.GetInstance().GetOrchestrationState()), true, nil
}

// WaitStarted returns a run once it is no longer pending.
func (c *Client) WaitStarted(ctx context.Context, id string) (Instance, error) {
	request := &protocol.GetInstanceRequest{InstanceId: id, GetInputsAndOutputs: true}
	return c.awaitInstance(ctx, id, &protocol.Request_AwaitStart{AwaitStart: request})
}

// WaitEnded returns a run once its status is terminal. For a typed result, see [Run.Wait].
func (c *Client) WaitEnded(ctx context.Context, id string) (Instance, error) {
	request := &protocol.GetInstanceRequest{InstanceId: id, GetInputsAndOutputs: true}
	return c.awaitInstance(ctx, id, &protocol.Request_AwaitEnd{AwaitEnd: request})
}

func (c *Client) awaitInstance(ctx context.Context, id string, call protocol.Call) (Instance, error) {
	reply, err := c.sendIdempotent(ctx, call)
	if err != nil {
		return Instance{}, err
	}
	if !reply.GetInstance().GetExists() {
		return Instance{}, newRunNotFoundError(id)
	}
	return newInstance(reply.GetInstance().GetOrchestrationState()), nil
}

func newInstance(s *protocol.OrchestrationState) Instance {
	return Instance{
		ID:           s.GetInstanceId(),
		Name:         s.GetName(),
		Version:      s.GetVersion().GetValue(),
		Status:       Status(s.GetOrchestrationStatus().DisplayName()),
		ParentID:     s.GetParentInstanceId().GetValue(),
		Tags:         maps.Clone(s.GetTags()), // an embedded engine returns its own map
		Created:      protocol.ToTime(s.GetCreatedTimestamp()),
		Updated:      protocol.ToTime(s.GetLastUpdatedTimestamp()),
		Scheduled:    protocol.ToTime(s.GetScheduledStartTimestamp()),
		Ended:        protocol.ToTime(s.GetCompletedTimestamp()),
		Input:        toRawMessage(s.GetInput()),
		Output:       toRawMessage(s.GetOutput()),
		CustomStatus: toRawMessage(s.GetCustomStatus()),
		Failure:      decodeFailure(s.GetFailureDetails()),
		Stalled:      s.GetStalled(),
	}
}
