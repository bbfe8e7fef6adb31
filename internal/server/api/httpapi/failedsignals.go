package httpapi

import (
	"net/http"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// failedSignalView is an item of a list of failed signals. encodeFailedSignal appends the input.
type failedSignalView struct {
	Name      string         `json:"name"`
	Key       string         `json:"key"`
	ID        string         `json:"id"`
	Operation string         `json:"operation"`
	Attempts  int32          `json:"attempts"`
	FailedAt  time.Time      `json:"failedAt"`
	Failure   *model.Failure `json:"failure"`
}

func encodeFailedSignal(signal *protocol.FailedSignal) jsonObject {
	name, key, _ := protocol.SplitEntityID(signal.InstanceId)
	view := failedSignalView{
		Name:      name,
		Key:       key,
		ID:        signal.Id,
		Operation: signal.Operation,
		Attempts:  signal.Attempts,
		FailedAt:  protocol.ToTime(signal.FailedAt),
		Failure:   model.NewFailure(signal.FailureDetails),
	}
	return jsonObject(encodeJSON(view)).appendPayload("input", signal.Input)
}

func (r *request) listHubFailedSignals(q *cursorQuery) error {
	return r.sendFailedSignals("", q.Cursor)
}

func (r *request) listEntityFailedSignals(q *cursorQuery) error {
	entityID, err := r.parseEntityID()
	if err != nil {
		return err
	}
	return r.sendFailedSignals(entityID, q.Cursor)
}

// sendFailedSignals lists the whole hub if entityID is empty.
func (r *request) sendFailedSignals(entityID, cursor string) error {
	reply, err := r.executeCall(model.NewListFailedSignalsCall(entityID, cursor))
	if err != nil {
		return err
	}
	page := reply.GetFailedSignals()
	return sendPage(r, page.Signals, page.ContinuationToken, encodeFailedSignal)
}

func (r *request) retrySignal(*noQuery) error {
	return r.sendStatus(http.StatusAccepted, r.executeSignalCall(model.NewRetrySignalCall))
}

func (r *request) discardSignal(*noQuery) error {
	return r.sendStatus(http.StatusNoContent, r.executeSignalCall(model.NewDiscardSignalCall))
}

// executeSignalCall scopes the idempotency key to the signal's id, so that one key can be used for several signals.
func (r *request) executeSignalCall(buildCall func(entityID, signalID string) protocol.Call) error {
	entityID, err := r.parseEntityID()
	if err != nil {
		return err
	}
	signalID := r.http.PathValue("signal")
	_, err = r.executeScopedCall(signalID, buildCall(entityID, signalID))
	return err
}
