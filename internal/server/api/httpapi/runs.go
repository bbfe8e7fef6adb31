package httpapi

import (
	"errors"
	"net/http"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

func encodeRun(state *protocol.OrchestrationState) jsonObject {
	return jsonObject(encodeJSON(model.NewRun(state))).
		appendPayload("input", state.Input).
		appendPayload("output", state.Output).
		appendPayload("customStatus", state.CustomStatus)
}

type listRunsQuery struct {
	Statuses    []string  `query:"status"`
	CreatedFrom timestamp `query:"createdFrom"`
	CreatedTo   timestamp `query:"createdTo"`
	Prefix      string    `query:"prefix"`
	Payloads    bool      `query:"payloads"`
	Limit       pageSize  `query:"limit"`
	Cursor      string    `query:"cursor"`
}

func (r *request) listRuns(q *listRunsQuery) error {
	statuses, err := model.ParseStatusLists(q.Statuses, model.AllStatuses)
	if err != nil {
		return err
	}
	reply, err := r.executeCall(model.NewListRunsCall(model.RunQuery{
		Statuses:        statuses,
		CreatedFrom:     q.CreatedFrom.value,
		CreatedTo:       q.CreatedTo.value,
		IDPrefix:        q.Prefix,
		IncludePayloads: q.Payloads,
		PageSize:        q.Limit.getOrDefault(),
		Cursor:          q.Cursor,
	}))
	if err != nil {
		return err
	}
	page := reply.GetInstances()
	return sendPage(r, page.OrchestrationState, page.ContinuationToken.GetValue(), encodeRun)
}

type waitQuery struct {
	Wait waitTimeout `query:"wait"`
}

func (r *request) getRun(q *waitQuery) error {
	run, err := r.readRun(&protocol.GetInstanceRequest{InstanceId: r.getRunID(), GetInputsAndOutputs: true}, q.Wait.value)
	if err != nil {
		return err
	}
	return r.sendBody(http.StatusOK, jsonType, encodeRun(run))
}

func (r *request) getInput(*noQuery) error {
	run, err := r.readRun(&protocol.GetInstanceRequest{InstanceId: r.getRunID(), GetInputsAndOutputs: true}, 0)
	if err != nil {
		return err
	}
	return r.sendPayload(run.Input)
}

func (r *request) getHistory(*noQuery) error {
	reply, err := r.executeCall(model.NewGetHistoryCall(r.getRunID()))
	if err == nil && len(reply.GetHistory().Chunks) == 0 { // the run is pending, or does not exist
		_, err = r.readRun(&protocol.GetInstanceRequest{InstanceId: r.getRunID()}, 0)
	}
	if err != nil {
		return err
	}
	events, err := protocol.DecodeHistory(reply.GetHistory().Chunks)
	if err != nil {
		return err
	}
	history, err := model.NewHistory(events)
	if err != nil {
		return err
	}
	return r.sendJSON(history)
}

type waitsResponse struct {
	Waits   []*model.WaitView `json:"waits"`
	Omitted int32             `json:"omitted,omitempty"`
}

func (r *request) getWaits(*noQuery) error {
	reply, err := r.executeCall(model.NewGetWaitsCall(r.getRunID()))
	if err != nil {
		return err
	}
	response := waitsResponse{Waits: []*model.WaitView{}, Omitted: reply.GetWaits().GetOmitted()}
	for _, wait := range reply.GetWaits().GetWaits() {
		response.Waits = append(response.Waits, model.NewWaitView(wait))
	}
	return r.sendJSON(response)
}

// readRun returns the run as soon as it has finished or timeout has elapsed. A timeout of 0 does not wait.
func (r *request) readRun(query *protocol.GetInstanceRequest, timeout time.Duration) (*protocol.OrchestrationState, error) {
	if timeout > 0 {
		if run, err := r.waitForCompletion(query, timeout); !errors.Is(err, errWaitTimeout) {
			return run, err
		}
	}
	reply, err := r.executeCall(&protocol.Request_GetInstance{GetInstance: query})
	return extractRun(reply, query.InstanceId, err)
}

// waitForCompletion returns errWaitTimeout if the run does not finish within timeout.
func (r *request) waitForCompletion(
	query *protocol.GetInstanceRequest, timeout time.Duration,
) (*protocol.OrchestrationState, error) {
	reply, err := r.executeWithTimeout(timeout, &protocol.Request{Call: &protocol.Request_AwaitEnd{AwaitEnd: query}})
	return extractRun(reply, query.InstanceId, err)
}

func extractRun(reply *protocol.Reply, runID string, err error) (*protocol.OrchestrationState, error) {
	if err == nil && !reply.GetInstance().GetExists() {
		err = newRunNotFound(runID)
	}
	return reply.GetInstance().GetOrchestrationState(), err
}
