package dispatch

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

var errStaleToken = protocol.NewError(protocol.CodeNotFound,
	"the completion token is not valid: the work is done, or was given to another worker")

// finishJob invalidates j's token and frees its worker's slot.
func (d *Dispatcher) finishJob(j *job) {
	d.tokens.invalidateToken(j)
	j.done = true
	if j.worker != nil {
		j.worker.removeJob(j)
	}
}

// claimJob finishes and returns the job of token, or returns nil if no job of this kind has it.
func (d *Dispatcher) claimJob(hub, token string, kind protocol.Kind) *job {
	j := d.tokens.findJob(hub, token)
	if j == nil || j.Task.Kind != kind {
		return nil
	}
	d.finishJob(j)
	return j
}

// CompleteActivity applies the result of an activity.
func (d *Dispatcher) CompleteActivity(hub string, r *protocol.ActivityResponse) error {
	j := d.claimJob(hub, r.CompletionToken, protocol.Kind_ACTIVITY)
	if j == nil {
		return errStaleToken
	}
	d.machine.CompleteActivity(&j.Assignment, r)
	return nil
}

// CompleteBatch applies the result of an entity's batch.
func (d *Dispatcher) CompleteBatch(hub string, r *protocol.EntityBatchResult) error {
	j := d.claimJob(hub, r.CompletionToken, protocol.Kind_ENTITY)
	if j == nil {
		return errStaleToken
	}
	if err := d.machine.CompleteBatch(&j.Assignment, r); err != nil {
		d.redeliverWithBackOff(j, err.Error())
	}
	return nil
}

// CompleteOrchestrationTask applies the result of an orchestration task, or buffers a chunk of it.
func (d *Dispatcher) CompleteOrchestrationTask(hub string, r *protocol.OrchestratorResponse) error {
	j := d.tokens.findJob(hub, r.CompletionToken)
	if j == nil || j.Task.Kind != protocol.Kind_ORCHESTRATION {
		return errStaleToken
	}
	if r.IsPartial {
		d.bufferChunk(j, r)
		return nil
	}
	response, err := j.joinChunks(r)
	d.finishJob(j)
	if r.RequiresHistory && j.historyOmitted {
		d.machine.ClearStickyWorker(j.Task)
		d.requeueJob(&job{Task: j.Task})
		return nil
	}
	if r.RequiresHistory {
		d.redeliverWithBackOff(j, "the worker set RequiresHistory although the task included the history")
		return nil
	}
	if err != nil {
		d.redeliverWithBackOff(j, err.Error())
		return nil
	}
	d.machine.CompleteOrchestrationTask(&j.Assignment, response)
	return nil
}

// Abandon takes back a task without a result, and schedules its redelivery.
func (d *Dispatcher) Abandon(hub string, r *protocol.AbandonRequest) error {
	j := d.tokens.findJob(hub, r.CompletionToken)
	if j == nil {
		return errStaleToken
	}
	d.finishJob(j)
	if r.RetryAfter != nil {
		d.machine.Throttle(j.Task, j.limit, r.RetryAfter.AsDuration())
	} else {
		d.redeliverWithBackOff(j, r.Reason)
	}
	return nil
}

// RejectOversized fails a task whose result was too large to send.
func (d *Dispatcher) RejectOversized(hub string, r *protocol.OversizedResult) error {
	j := d.tokens.findJob(hub, r.CompletionToken)
	cause := protocol.CheckBytes("the worker's message", int(r.Bytes), d.limits.MessageBytes)
	if j == nil || cause == nil {
		return errStaleToken
	}
	d.finishJob(j)
	d.machine.RejectResult(&j.Assignment, cause)
	return nil
}
