package httpapi

import (
	"github.com/google/uuid"

	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

const defaultCallTimeout = time.Minute

type operationQuery struct {
	Signal bool        `query:"signal"`
	At     timestamp   `query:"at"`
	Delay  duration    `query:"delay"`
	Wait   waitTimeout `query:"wait"`
}

// invokeOperation signals the operation if signal, at or delay is set. Otherwise it calls the operation.
func (r *request) invokeOperation(q *operationQuery) error {
	id, idErr := r.parseEntityID()
	input, inputErr := r.parsePayload()
	scheduledTime, scheduleErr := resolveScheduledTime(q.At, q.Delay)
	if err := cmp.Or(idErr, inputErr, scheduleErr); err != nil {
		return err
	}
	operation := model.Operation{
		EntityID:      id,
		Name:          r.http.PathValue("operation"),
		Input:         input,
		ScheduledTime: scheduledTime,
		Trace:         r.parseTraceContext(),
	}
	switch isSignal := q.Signal || scheduledTime != nil; {
	case isSignal && q.Wait.isSet:
		return newBadRequest("wait is not valid for a signal, which has no result")
	case isSignal:
		_, err := r.executeScopedCall(operation.Name, model.NewSignalCall(operation))
		return r.sendStatus(http.StatusAccepted, err)
	case q.Wait.isSet && q.Wait.value == 0:
		return newBadRequest("wait must be above zero for a call; to return without the result, use signal=true")
	default:
		return r.callEntity(operation, cmp.Or(q.Wait.value, defaultCallTimeout))
	}
}

// callEntity generates an idempotency key if the client sent none, so that any interrupted call can be retried safely.
func (r *request) callEntity(operation model.Operation, timeout time.Duration) error {
	r.idempotencyKey = cmp.Or(r.idempotencyKey, uuid.NewString())
	r.writer.Header().Set(idempotencyKeyHeader, r.idempotencyKey)
	reply, err := r.executeWithTimeout(timeout, &protocol.Request{
		RequestId: r.deriveRequestID(operation.Name),
		Call:      model.NewCallEntityCall(operation),
	})
	if err != nil {
		return newCallProblem(err, timeout, r.idempotencyKey)
	}
	if failure := reply.GetOutcome().GetFailure(); failure != nil {
		return r.sendFailure(failure.FailureDetails)
	}
	return r.sendPayload(reply.GetOutcome().GetSuccess().GetResult())
}

// newCallProblem converts the error of a call. For a 5xx status the outcome is unknown, so it adds how to retry.
func newCallProblem(err error, timeout time.Duration, idempotencyKey string) error {
	problem := httpguard.ToProblem(err)
	if errors.Is(err, errWaitTimeout) {
		detail := fmt.Sprintf("the call timed out after %v; the entity may be locked or have no worker", timeout)
		problem = httpguard.NewProblem(http.StatusGatewayTimeout, detail)
	}
	if problem.Status >= http.StatusInternalServerError {
		problem.Detail += fmt.Sprintf(". The operation may still run: for its result, repeat the request with %s: %.300s",
			idempotencyKeyHeader, idempotencyKey)
	}
	return problem
}
