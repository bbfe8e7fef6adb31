package httpapi

import (
	"net/http"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

func (r *request) raiseEvent(*noQuery) error {
	input, err := r.parsePayload()
	if err != nil {
		return err
	}
	event := model.Event{RunID: r.getRunID(), Name: r.http.PathValue("event"), Input: input}
	_, err = r.executeScopedCall(event.Name, model.NewRaiseCall(event))
	return r.sendStatus(http.StatusAccepted, err)
}

type terminateQuery struct {
	Reason    reasonText `query:"reason"`
	Recursive bool       `query:"recursive"`
}

func (r *request) terminateRun(q *terminateQuery) error {
	return r.executeAction(model.NewTerminateCall(r.getRunID(), string(q.Reason), q.Recursive))
}

type reasonQuery struct {
	Reason reasonText `query:"reason"`
}

func (r *request) suspendRun(q *reasonQuery) error {
	return r.executeAction(model.NewSuspendCall(r.getRunID(), string(q.Reason)))
}

func (r *request) resumeRun(q *reasonQuery) error {
	return r.executeAction(model.NewResumeCall(r.getRunID(), string(q.Reason)))
}

func (r *request) rewindRun(q *reasonQuery) error {
	return r.executeAction(model.NewRewindCall(r.getRunID(), string(q.Reason)))
}

// executeAction executes a call that has no result, and responds with 204.
func (r *request) executeAction(call protocol.Call) error {
	_, err := r.executeCall(call)
	return r.sendStatus(http.StatusNoContent, err)
}

type restartQuery struct {
	NewID bool `query:"newId"`
}

func (r *request) restartRun(q *restartQuery) error {
	// The engine derives the new id from the request id. The scope includes the run,
	// so that restarting two runs with one idempotency key yields two ids.
	scope := "restart\x00" + protocol.ToRequestUUID(r.getRunID()).String()
	reply, err := r.executeScopedCall(scope, model.NewRestartCall(r.getRunID(), q.NewID))
	if err != nil {
		return err
	}
	return r.sendAccepted(reply.GetRestarted().InstanceId)
}

type purgeQuery struct {
	Recursive bool `query:"recursive"`
}

type purgeResponse struct {
	Deleted int32 `json:"deleted"`
}

func (r *request) purgeRun(q *purgeQuery) error {
	call, err := model.NewPurgeCall(r.getRunID(), q.Recursive)
	if err != nil { // the id is an entity's, so no run has it
		return newRunNotFound(r.getRunID())
	}
	reply, err := r.executeCall(call)
	if err != nil {
		return err
	}
	deletedCount := reply.GetPurged().GetDeletedInstanceCount()
	if deletedCount == 0 {
		return newRunNotFound(r.getRunID())
	}
	return r.sendJSON(purgeResponse{Deleted: deletedCount})
}
