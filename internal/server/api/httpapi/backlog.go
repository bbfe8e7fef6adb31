package httpapi

import (
	"github.com/perdure-dev/perdure/internal/model"
)

type backlogResponse struct {
	LockedBy    string          `json:"lockedBy,omitempty"`
	Transaction bool            `json:"transaction,omitempty"`
	Length      int             `json:"length"`
	Front       []queueItemView `json:"front"`
	Work        *model.WaitView `json:"work,omitempty"`
	Blocked     *model.WaitView `json:"blocked,omitempty"`
}

// queueItemView is a queued operation or, if Operation is empty, a lock request.
type queueItemView struct {
	Operation string `json:"operation,omitempty"`
	Sender    string `json:"sender,omitempty"`
}

func (r *request) getBacklog(*noQuery) error {
	id, err := r.parseEntityID()
	if err != nil {
		return err
	}
	backlog, err := r.node.GetEntityBacklog(r.http.Context(), r.Hub, id)
	if err != nil {
		return err
	}
	reply, err := r.executeCall(model.NewGetWaitsCall(id))
	if err != nil {
		return err
	}
	response := backlogResponse{
		LockedBy:    backlog.LockedBy,
		Transaction: backlog.Atomic,
		Length:      backlog.Length,
		Front:       []queueItemView{},
		Work:        model.NewWaitView(model.FindOperation(reply.GetWaits())),
		Blocked:     model.NewWaitView(model.FindBlockedOperation(reply.GetWaits())),
	}
	for _, item := range backlog.Front {
		response.Front = append(response.Front, queueItemView(item))
	}
	return r.sendJSON(response)
}

func (r *request) skipOperation(*noQuery) error {
	id, err := r.parseEntityID()
	if err != nil {
		return err
	}
	return r.executeAction(model.NewSkipOperationCall(id))
}
