package worker

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
)

// dispatchWorkItem runs item on a goroutine pool. The transport calls it, so it must not block.
func (w *Worker) dispatchWorkItem(s *session, item *protocol.WorkItem) {
	if item.RevokedToken != "" {
		s.inFlight.cancelTasks(item.RevokedToken)
		return
	}
	isOrchestrationTask := item.GetOrchestratorRequest() != nil
	pool := &w.handlerPool
	if isOrchestrationTask {
		pool = &w.orchestrationPool
	}
	// An orchestration task has no context, and the tokens of other servers need not be unique.
	isRevocable := !isOrchestrationTask && w.config.Conn.SupportsExtensions()
	ctx := s.ctx
	if isRevocable {
		ctx = s.inFlight.addTask(ctx, item.CompletionToken)
	}
	s.running.Add(1)
	pool.submitJob(func() {
		defer s.running.Done()
		if isRevocable {
			defer s.inFlight.cancelTasks(item.CompletionToken)
		}
		w.executeTask(ctx, s, item)
	})
}

// executeTask runs one work item and reports its result.
func (w *Worker) executeTask(ctx context.Context, s *session, item *protocol.WorkItem) {
	receivedAt := time.Now()
	var result protocol.Call
	// Deferred, so that a task is also reported if its handler calls runtime.Goexit, as t.Fatal does.
	defer func() {
		if result == nil {
			result = newAbandonCall(item, "the handler exited its goroutine without returning")
		}
		activity, isActivity := result.(*protocol.Request_CompleteActivity)
		if !isActivity || item.SpeculationOffer == nil || activity.CompleteActivity.FailureDetails != nil {
			w.reportResult(s, result)
			return
		}
		s.running.Add(1)
		w.orchestrationPool.submitJob(func() {
			defer s.running.Done()
			w.reportWithSpeculativeTask(s, item.SpeculationOffer, receivedAt, activity.CompleteActivity)
		})
	}()
	switch request := item.Request.(type) {
	case *protocol.WorkItem_OrchestratorRequest:
		result = w.runOrchestrationTask(s, item, request.OrchestratorRequest)
	case *protocol.WorkItem_ActivityRequest:
		result = w.runActivityTask(ctx, item, request.ActivityRequest)
	case *protocol.WorkItem_EntityRequestV2:
		result = w.runEntityBatch(ctx, item, request.EntityRequestV2)
	default:
		result = newAbandonCall(item, "unsupported work item type")
	}
}

// reportResult ends the session if result cannot be delivered, since only that makes the engine
// redeliver the task. CodeNotFound means that the engine already has.
func (w *Worker) reportResult(s *session, result protocol.Call) {
	err := w.config.Conn.Report(&protocol.Request{Call: result})
	if err != nil && protocol.GetCode(err) != protocol.CodeNotFound {
		s.cancel(err)
	}
}

// newAbandonCall returns item to the engine for redelivery. A reason that is not empty marks the task as stalled.
func newAbandonCall(item *protocol.WorkItem, reason string) protocol.Call {
	request := &protocol.AbandonRequest{CompletionToken: item.CompletionToken, Reason: sdkerrors.ToValidUTF8(reason)}
	switch item.Request.(type) {
	case *protocol.WorkItem_OrchestratorRequest:
		return &protocol.Request_AbandonOrchestrationTask{AbandonOrchestrationTask: request}
	case *protocol.WorkItem_ActivityRequest:
		return &protocol.Request_AbandonActivity{AbandonActivity: request}
	default:
		return &protocol.Request_AbandonBatch{AbandonBatch: request}
	}
}
