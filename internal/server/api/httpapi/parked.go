package httpapi

import (
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type cursorQuery struct {
	Cursor string `query:"cursor"`
}

func (r *request) listParked(q *cursorQuery) error {
	reply, err := r.executeCall(model.NewListParkedCall(q.Cursor))
	if err != nil {
		return err
	}
	page := reply.GetParked()
	return sendPage(r, page.Parked, page.ContinuationToken, func(task *protocol.ParkedTask) jsonObject {
		return encodeJSON(model.NewParkedTask(task))
	})
}

// retryParked accepts the id of a run or of an entity.
func (r *request) retryParked(*noQuery) error {
	return r.executeAction(model.NewRetryParkedCall(r.http.PathValue("id")))
}
