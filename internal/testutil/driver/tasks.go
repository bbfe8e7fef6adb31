package driver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// OrchestrationTask is a delivered orchestration work item.
type OrchestrationTask struct {
	*protocol.OrchestratorRequest
	// Token is the completion token.
	Token string
	d     *Driver
}

// TakeOrchestrationTask takes the pending task of the run id, and checks it against the requirements of the
// strictest SDK.
func (d *Driver) TakeOrchestrationTask(id string) OrchestrationTask {
	d.Helper()
	return d.GetWorker().TakeOrchestrationTask(id)
}

// TakeOrchestrationTask is [Driver.TakeOrchestrationTask] for this worker.
func (w *Worker) TakeOrchestrationTask(id string) OrchestrationTask {
	d := w.d
	d.Helper()
	item := w.TakeItem(id)
	r := item.GetOrchestratorRequest()
	testbed.AssertProtoEqual(d, r.EntityParameters.GetEntityMessageReorderWindow(), durationpb.New(0))
	testbed.AssertEqual(d, FormatEvents(r.NewEvents[:1]), "orchestratorStarted")
	for _, event := range r.NewEvents {
		testbed.AssertEqual(d, event.EventId, -1)
	}
	all := slices.Concat(r.PastEvents, r.NewEvents)
	for i, event := range all {
		if event.Timestamp.GetSeconds() <= 0 || event.GetExecutionCompleted() != nil ||
			(!r.RequiresHistoryStreaming && (i == 1) != (event.GetExecutionStarted() != nil)) {
			d.Fatalf("event %d of %q would break a worker: %v", i, FormatEvents(all), event)
		}
	}
	return OrchestrationTask{OrchestratorRequest: r, Token: item.CompletionToken, d: d}
}

// AssertNewEvents compares [FormatEvents] of the new events after orchestratorStarted with expected.
func (t OrchestrationTask) AssertNewEvents(expected string) OrchestrationTask {
	t.d.Helper()
	testbed.AssertEqual(t.d, FormatEvents(t.NewEvents[1:]), expected)
	return t
}

// GetFirstEvent returns the first new event after orchestratorStarted.
func (t OrchestrationTask) GetFirstEvent() *protocol.HistoryEvent { return t.NewEvents[1] }

// NewResponse returns a response to the task with actions.
func (t OrchestrationTask) NewResponse(actions ...*protocol.OrchestratorAction) *protocol.OrchestratorResponse {
	return &protocol.OrchestratorResponse{InstanceId: t.InstanceId, CompletionToken: t.Token, Actions: actions}
}

// NewChunk returns the chunk at index of a chunked response. Only the last chunk is not partial.
func (t OrchestrationTask) NewChunk(
	index int32, partial bool, actions ...*protocol.OrchestratorAction,
) *protocol.OrchestratorResponse {
	r := t.NewResponse(actions...)
	r.ChunkIndex, r.IsPartial = wrapperspb.Int32(index), partial
	if index > 0 {
		r.NumEventsProcessed = wrapperspb.Int32(0)
	}
	return r
}

// Complete responds with actions.
func (t OrchestrationTask) Complete(actions ...*protocol.OrchestratorAction) {
	t.d.Helper()
	t.d.Call("CompleteOrchestratorTask", t.NewResponse(actions...))
}

// ActivityTask is a delivered activity work item.
type ActivityTask struct {
	*protocol.ActivityRequest
	// Token is the completion token.
	Token string
	d     *Driver
}

// TakeActivity takes a pending task of the activity name.
func (d *Driver) TakeActivity(name string) ActivityTask {
	d.Helper()
	item := d.GetWorker().TakeItem(name)
	return ActivityTask{ActivityRequest: item.GetActivityRequest(), Token: item.CompletionToken, d: d}
}

// Complete reports the result "ok".
func (a ActivityTask) Complete() {
	a.d.Helper()
	a.d.Call("CompleteActivityTask", &protocol.ActivityResponse{CompletionToken: a.Token, Result: NewPayload("ok")})
}

// Fail reports [SampleFailure] as the result.
func (a ActivityTask) Fail() {
	a.d.Helper()
	a.d.Call("CompleteActivityTask", &protocol.ActivityResponse{
		CompletionToken: a.Token, FailureDetails: SampleFailure,
	})
}

// EntityBatch is a delivered batch of entity operations.
type EntityBatch struct {
	*protocol.EntityRequest
	// Token is the completion token.
	Token string
	d     *Driver
}

// TakeBatch takes the pending batch of the entity id, and checks the fields that the .NET SDK requires.
func (d *Driver) TakeBatch(id string) EntityBatch {
	d.Helper()
	item := d.GetWorker().TakeItem(id)
	for _, event := range item.GetEntityRequestV2().GetOperationRequests() {
		id := cmp.Or(event.GetEntityOperationSignaled().GetRequestId(), event.GetEntityOperationCalled().GetRequestId())
		if uuid.Validate(id) != nil || event.Timestamp == nil {
			d.Fatalf("operation lacks the GUID or timestamp that .NET requires: %v", event)
		}
	}
	return EntityBatch{EntityRequest: item.GetEntityRequestV2(), Token: item.CompletionToken, d: d}
}

// AssertOperations compares the names of the operations, separated by spaces, with expected.
func (b EntityBatch) AssertOperations(expected string) EntityBatch {
	b.d.Helper()
	var names []string
	for _, event := range b.OperationRequests {
		names = append(names,
			cmp.Or(event.GetEntityOperationSignaled().GetOperation(), event.GetEntityOperationCalled().GetOperation()))
	}
	testbed.AssertEqual(b.d, strings.Join(names, " "), expected)
	return b
}

// NewResult returns a result with state and actions, in which every operation succeeds.
func (b EntityBatch) NewResult(
	state protocol.Payload, actions ...*protocol.OperationAction,
) *protocol.EntityBatchResult {
	results := slices.Repeat([]*protocol.OperationResult{
		protocol.NewSuccessResult(NewPayload("ok")),
	}, len(b.OperationRequests))
	return &protocol.EntityBatchResult{CompletionToken: b.Token, EntityState: state, Actions: actions, Results: results}
}

// Complete sends [EntityBatch.NewResult] for state and actions.
func (b EntityBatch) Complete(state protocol.Payload, actions ...*protocol.OperationAction) {
	b.d.Helper()
	b.d.Call("CompleteEntityTask", b.NewResult(state, actions...))
}
