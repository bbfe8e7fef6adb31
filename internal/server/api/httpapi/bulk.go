package httpapi

import (
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type terminateRequest struct {
	IDs    []string `json:"ids"`
	Reason string   `json:"reason,omitempty"`
}

type terminateResponse struct {
	Skipped []string `json:"skipped"`
}

func (r *request) terminateRuns(*noQuery) error {
	var body terminateRequest
	if err := r.decodeBody(&body); err != nil {
		return err
	}
	if body.IDs == nil {
		return newBadRequest("the field ids is required")
	}
	reply, err := r.executeCall(model.NewTerminateBatchCall(body.IDs, body.Reason))
	if err != nil {
		return err
	}
	skipped := append([]string{}, reply.GetSkipped().UnterminatedInstanceIds...) // never nil, which encodes as null
	return r.sendJSON(terminateResponse{Skipped: skipped})
}

type purgeRequest struct {
	IDs         []string  `json:"ids,omitempty"`
	Statuses    []string  `json:"status,omitempty"`
	CreatedFrom timestamp `json:"createdFrom,omitzero"`
	CreatedTo   timestamp `json:"createdTo,omitzero"`
	All         bool      `json:"all,omitempty"`
	Recursive   bool      `json:"recursive,omitempty"`
}

func (r *request) purgeRuns(*noQuery) error {
	var body purgeRequest
	if err := r.decodeBody(&body); err != nil {
		return err
	}
	call, err := body.buildCall()
	if err != nil {
		return err
	}
	reply, err := r.executeCall(call)
	if err != nil {
		return err
	}
	return r.sendJSON(purgeResponse{Deleted: reply.GetPurged().DeletedInstanceCount})
}

// buildCall selects every run only if All is set: an empty list of ids or statuses never does.
func (p purgeRequest) buildCall() (protocol.Call, error) {
	hasIDs := p.IDs != nil
	hasFilter := p.Statuses != nil || p.CreatedFrom.value != nil || p.CreatedTo.value != nil
	switch {
	case hasIDs && !hasFilter && !p.All:
		return model.NewPurgeBatchCall(p.IDs, p.Recursive)
	case hasIDs || hasFilter == p.All:
		return nil, newBadRequest(`set exactly one of: ids; a filter of status, createdFrom and createdTo; "all": true`)
	case p.Statuses != nil && len(p.Statuses) == 0:
		return nil, newBadRequest("the list of statuses is empty; omit it to match any status")
	}
	statuses, err := model.ParseStatusLists(p.Statuses, model.TerminalStatuses)
	if err != nil {
		return nil, err
	}
	return model.NewPurgeFilterCall(model.PurgeFilter{
		Statuses:    statuses,
		CreatedFrom: p.CreatedFrom.value,
		CreatedTo:   p.CreatedTo.value,
		Recursive:   p.Recursive,
	}), nil
}
