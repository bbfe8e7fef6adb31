package statemachine

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// batchLimit limits the operations of one batch. A batch always has at least one.
var batchLimit = kv.Limit{Rows: 512, Bytes: 1 << 20}

// findBatchOwner returns the entity of task, or nil if the task was canceled.
func (m *Machine) findBatchOwner(task *protocol.Task) *entityState {
	if e := m.getEntity(Ref{Hub: task.Hub, ID: task.Target}); e.Task == task.Seq {
		return e
	}
	return nil
}

// buildBatchItem ends the batch before the first lock request, because workers would skip that message and the
// results would no longer match the operations by index.
func (m *Machine) buildBatchItem(a *Assignment) *protocol.WorkItem {
	e := m.findBatchOwner(a.Task)
	if e == nil {
		return nil
	}
	request := &protocol.EntityRequest{InstanceId: e.Ref.ID, EntityState: m.getWorkingState(e), Limits: m.batchLimits}
	if e.FailedAttempts > 0 {
		request.FailedAttempts = e.FailedAttempts
		request.SinceFirstFailure = durationpb.New(m.now.Sub(time.Unix(0, e.FirstFailure)))
	}
	queue, previous := e.getActiveQueue(), ""
	maxRows, limits := batchLimit.Rows, m.config.Limits
	if e.UnbatchedCount > 0 {
		maxRows = 1
	}
	resultBytesLeft := limits.MessageBytes - 2*limits.PayloadBytes // the rest is for the state and the actions
	for i, bytes := 0, 0; i < min(queue.Len(), maxRows); i++ {
		message, size := queue.At(m.db, i)
		op := message.GetOperation()
		if bytes += size; op == nil || (i > 0 && bytes > batchLimit.Bytes) {
			break
		}
		if !a.Assignee.Sticky { // a sticky worker truncates an oversized batch itself
			if resultBytesLeft -= e.estimateResultBytes(op.Name, limits); i > 0 && resultBytesLeft < 0 {
				break
			}
		}
		if filter := a.Assignee.Filter; i > 0 && op.Name != previous && filter != nil &&
			!filter.Matches(records.GetOperationQueue(e.Ref, op.Name)) {
			break
		}
		request.OperationRequests = append(request.OperationRequests, m.newEvent(buildOperationEvent(op)))
		previous = op.Name
	}
	a.consumedCount = len(request.OperationRequests)
	return &protocol.WorkItem{Request: &protocol.WorkItem_EntityRequestV2{EntityRequestV2: request}}
}

// estimateResultBytes returns the expected result size of operation. A batch whose results exceed the message
// limit would be redelivered, so an operation without recorded sizes counts as limits.PayloadBytes.
func (e *entityState) estimateResultBytes(operation string, limits protocol.Limits) int {
	const safetyFactor = 16
	if largest, known := e.largestResults[operation]; known {
		return min(safetyFactor*largest, limits.PayloadBytes)
	}
	return limits.PayloadBytes
}

func (e *entityState) recordResultSizes(db *kv.Buffer, results []*protocol.OperationResult) {
	const maxOperations = 16
	if e.largestResults == nil || len(e.largestResults) > maxOperations {
		e.largestResults = map[string]int{}
	}
	for i, result := range results {
		message, _ := e.getActiveQueue().At(db, i)
		name := message.GetOperation().GetName()
		e.largestResults[name] = max(e.largestResults[name], result.SizeVT())
	}
}

// buildOperationEvent represents a client's call as a signal, because it has no parent instance. Workers return a
// result for both kinds of event.
func buildOperationEvent(op *protocol.Operation) protocol.EventBody {
	if !op.ExpectsReply || op.Sender == nil {
		return &protocol.HistoryEvent_EntityOperationSignaled{
			EntityOperationSignaled: &protocol.EntityOperationSignaledEvent{
				RequestId: op.RequestId, Operation: op.Name, Input: op.Input, ParentTraceContext: op.Trace,
				ClientCall: op.ExpectsReply, UntypedInput: op.UntypedInput,
			},
		}
	}
	return &protocol.HistoryEvent_EntityOperationCalled{EntityOperationCalled: &protocol.EntityOperationCalledEvent{
		RequestId:          op.RequestId,
		Operation:          op.Name,
		Input:              op.Input,
		ParentTraceContext: op.Trace,
		ParentInstanceId:   protocol.Optional(op.Sender.Instance),
		ParentExecutionId:  protocol.Optional(op.Sender.Execution),
	}}
}

// CompleteBatch stores the new state of an entity, and sends its messages and replies. Operations without a result
// stay at the head of the queue. An error means that the whole batch failed in the worker, and that nothing
// changed.
func (m *Machine) CompleteBatch(a *Assignment, r *protocol.EntityBatchResult) error {
	if failure := r.FailureDetails; failure != nil {
		return fmt.Errorf("%s: %s", failure.ErrorType, failure.ErrorMessage)
	}
	attempted := len(r.Results)
	if r.Retry != nil {
		attempted++
	}
	if attempted == 0 || attempted > a.consumedCount {
		return fmt.Errorf("the worker returned %d results for %d operations", attempted, a.consumedCount)
	}
	e := m.findBatchOwner(a.Task)
	if e == nil {
		return nil
	}
	if err := m.checkBatch(r); err != nil {
		m.rejectBatch(e, a, err)
		return nil
	}
	if e.Lock.GetAtomic() {
		m.stageBatch(e, r)
	} else {
		m.setState(e, r.EntityState)
		for _, action := range r.Actions { // before the replies, so that the messages are queued when a caller resumes
			m.routeMessageAt(m.buildEntityMessage(e.Ref.Hub, action))
		}
	}
	if !a.Assignee.Sticky {
		e.recordResultSizes(m.db, r.Results)
	}
	m.endBatch(e, r.Results)
	if r.Retry != nil {
		m.delayRetry(e, r.Retry)
	}
	m.advanceEntity(e)
	return nil
}

// endBatch dequeues one operation for each of results, and cancels the task. The caller must call advanceEntity
// next.
func (m *Machine) endBatch(e *entityState, results []*protocol.OperationResult) {
	queue := e.getActiveQueue()
	for i, result := range results {
		message, _ := queue.At(m.db, i)
		op := message.GetOperation()
		if failure := result.GetFailure(); failure != nil {
			result = protocol.NewFailureResult(m.normalizeFailure(failure.FailureDetails))
			if !op.ExpectsReply {
				m.recordFailedSignal(e, op, result.GetFailure().FailureDetails)
			}
		}
		m.sendOperationResult(e.Ref, op, result)
		e.resetAttempts()
	}
	queue.Drop(m.db, len(results))
	m.incrementCounter(e.Ref.Hub, Operations, len(results))
	e.UnbatchedCount -= min(e.UnbatchedCount, uint32(len(results)))
	m.cancelBatch(e)
}

func (m *Machine) normalizeFailure(failure *protocol.TaskFailureDetails) *protocol.TaskFailureDetails {
	if failure == nil { // the .NET SDK throws on nil details, and other SDKs treat them as success
		return &protocol.TaskFailureDetails{
			ErrorType:    protocol.PlainFailure,
			ErrorMessage: "operation failed with no failure details",
		}
	}
	return protocol.TruncateFailure(failure, m.config.Limits.PayloadBytes)
}

// cancelBatch deletes the task of e. A later result for that task is ignored.
func (m *Machine) cancelBatch(e *entityState) {
	if e.Task != 0 {
		m.db.Delete(e.GetTaskQueue().Key(e.Task))
	}
	if e.HasParked {
		m.takeParked(e.Ref)
	}
	e.Task, e.Stalled, e.HasParked = 0, "", false
}

// rejectBatch fails the operation that exceeded a limit. To identify it, a batch of several operations is
// redelivered one operation at a time.
func (m *Machine) rejectBatch(e *entityState, a *Assignment, cause error) {
	if a.consumedCount > 1 {
		e.UnbatchedCount = uint32(a.consumedCount)
		m.endBatch(e, nil)
		m.advanceEntity(e)
		return
	}
	m.failNextOperation(e, protocol.NewInvalidFailure(cause))
}

// failNextOperation fails the operation at the head of the queue without executing it.
func (m *Machine) failNextOperation(e *entityState, failure *protocol.TaskFailureDetails) {
	if first, _ := e.getActiveQueue().At(m.db, 0); !first.GetOperation().ExpectsReply {
		m.addWarning(e.Ref, "the signal %.60q failed: %s", first.GetOperation().Name, failure.ErrorMessage)
	}
	m.endBatch(e, []*protocol.OperationResult{protocol.NewFailureResult(failure)})
	m.advanceEntity(e)
}

func (m *Machine) checkBatch(r *protocol.EntityBatchResult) error {
	limits := m.config.Limits
	for _, result := range r.Results {
		if err := limits.CheckPayload("operation result", result.GetSuccess().GetResult()); err != nil {
			return err
		}
	}
	return cmp.Or(limits.CheckOperationActions(r.Actions), limits.CheckPayload("entity state", r.EntityState))
}

// buildEntityMessage converts a validated action to a message and its delivery time.
func (m *Machine) buildEntityMessage(
	hub string,
	action *protocol.OperationAction,
) (*timestamppb.Timestamp, *protocol.Message) {
	if signal := action.GetSendSignal(); signal != nil {
		op := &protocol.Operation{
			RequestId: m.newUUID().String(),
			Name:      signal.Name,
			Input:     signal.Input,
			Trace:     signal.ParentTraceContext,
		}
		message, err := m.buildOperationMessage(Ref{Hub: hub, ID: signal.InstanceId}, op)
		kv.Must(err)
		return signal.ScheduledTime, message
	}
	start := action.GetStartNewOrchestration()
	startedEvent := &protocol.ExecutionStartedEvent{
		Name:                    start.Name,
		Version:                 start.Version,
		Input:                   start.Input,
		ScheduledStartTimestamp: start.ScheduledTime,
		ParentTraceContext:      start.ParentTraceContext,
	}
	id := start.InstanceId
	if id == "" {
		id = m.newUUID().String()
	}
	return nil, &protocol.Message{
		Hub:    hub,
		Target: id,
		Body: &protocol.Message_Start{
			Start: &protocol.Start{StartedEvent: startedEvent, KeepFinished: start.KeepFinished},
		},
	}
}
