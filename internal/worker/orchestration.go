package worker

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// watchdogTimeout is how long an orchestration task may run before it is logged as blocked.
const watchdogTimeout = 10 * time.Second

func (w *Worker) runOrchestrationTask(
	s *session, item *protocol.WorkItem, request *protocol.OrchestratorRequest,
) protocol.Call {
	w.orchestrationSlots <- struct{}{}
	var released atomic.Bool
	releaseSlot := func() {
		if !released.Swap(true) {
			<-w.orchestrationSlots
		}
	}
	defer releaseSlot()
	watchdog := time.AfterFunc(watchdogTimeout, func() {
		w.config.Log.Error(
			"orchestration task is blocked or very slow: move I/O and locks to activities, and sleep with Context.Sleep",
			"id", request.InstanceId, "for", watchdogTimeout,
		)
		// The orchestration may be waiting forever for a goroutine that it started.
		if misuse := w.runner.GetMisuse(request); misuse != nil {
			releaseSlot()
			w.reportResult(s, newAbandonCall(item, misuse.Error()))
		}
	})
	defer watchdog.Stop()

	response, err := w.runner.RunTask(item.CompletionToken, request)
	if err != nil {
		cause := err.Error()
		if mismatch, isMismatch := errors.AsType[*replay.PayloadMismatch](err); isMismatch {
			cause = mismatch.Summary // the full message can quote payloads
		}
		w.config.Log.Error("a run has stalled until its code is fixed", "id", request.InstanceId, "cause", cause)
		return newAbandonCall(item, err.Error())
	}
	w.config.Tracer.TraceOrchestrationTask(request, response)
	return &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: response}
}

// reportMisuse requests another orchestration task, which stalls the run. That is needed because the
// offending goroutine may have outlived the task that started it.
func (w *Worker) reportMisuse(instanceID string, cause error) {
	w.config.Log.Error("a run has taken a step on another goroutine", "id", instanceID, "cause", cause)
	if w.config.Conn.IsSticky() {
		recheck := &protocol.Request_Recheck{Recheck: &protocol.GetInstanceRequest{InstanceId: instanceID}}
		_ = w.config.Conn.Report(&protocol.Request{Call: recheck})
	}
}
