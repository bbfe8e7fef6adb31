package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

func (r *request) getEntity(*noQuery) error {
	id, err := r.parseEntityID()
	if err != nil {
		return err
	}
	reply, err := r.executeCall(model.NewGetEntityCall(id))
	switch {
	case err != nil:
		return err
	case !reply.GetEntity().Exists:
		return newEntityNotFound(id)
	default:
		return r.sendPayload(reply.GetEntity().Entity.SerializedState)
	}
}

func (r *request) putEntity(*noQuery) error {
	id, idErr := r.parseEntityID()
	state, stateErr := r.parsePayload()
	if err := cmp.Or(idErr, stateErr); err != nil {
		return err
	}
	call, err := model.NewPutEntityCall(id, state)
	if err != nil { // the state is empty
		return newBadRequest("the body is empty; to delete the state, use DELETE")
	}
	return r.executeAction(call)
}

func (r *request) deleteEntity(*noQuery) error {
	id, err := r.parseEntityID()
	if err != nil {
		return err
	}
	call, err := model.NewDeleteEntityCall(id)
	if err != nil {
		return err
	}
	reply, err := r.executeCall(call)
	if err == nil && reply.GetPurged().GetDeletedInstanceCount() == 0 {
		return newEntityNotFound(id)
	}
	return r.sendStatus(http.StatusNoContent, err)
}

// entityView is an item of an entity list. encodeEntity appends the state.
type entityView struct {
	Name     string          `json:"name"`
	Key      string          `json:"key"`
	Modified time.Time       `json:"modified,omitzero"`
	Backlog  int32           `json:"backlog"`
	LockedBy string          `json:"lockedBy,omitempty"`
	Blocked  *model.WaitView `json:"blocked,omitempty"`
}

func encodeEntity(entity *protocol.EntityMetadata, blockedOperation *protocol.Wait) jsonObject {
	name, key, _ := protocol.SplitEntityID(entity.InstanceId)
	view := entityView{
		Name:     name,
		Key:      key,
		Modified: protocol.ToTime(entity.LastModifiedTime),
		Backlog:  entity.BacklogQueueSize,
		LockedBy: entity.LockedBy.GetValue(),
		Blocked:  model.NewWaitView(blockedOperation),
	}
	return jsonObject(encodeJSON(view)).appendPayload("state", entity.SerializedState)
}

type listEntitiesQuery struct {
	Prefix       string    `query:"prefix"`
	ModifiedFrom timestamp `query:"modifiedFrom"`
	ModifiedTo   timestamp `query:"modifiedTo"`
	Stateless    bool      `query:"stateless"`
	Payloads     bool      `query:"payloads"`
	Limit        pageSize  `query:"limit"`
	Cursor       string    `query:"cursor"`
}

func (r *request) listEntities(q *listEntitiesQuery) (err error) {
	prefix := q.Prefix
	if name := r.http.PathValue("name"); name != "" {
		if prefix, err = buildEntityID(name, q.Prefix); err != nil {
			return err
		}
	}
	reply, err := r.executeCall(model.NewListEntitiesCall(model.EntityQuery{
		IDPrefix:         prefix,
		ModifiedFrom:     q.ModifiedFrom.value,
		ModifiedTo:       q.ModifiedTo.value,
		IncludeState:     q.Payloads,
		IncludeStateless: q.Stateless,
		PageSize:         q.Limit.getOrDefault(),
		Cursor:           q.Cursor,
	}))
	if err != nil {
		return err
	}
	page := reply.GetEntities()
	blockedByID := map[string]*protocol.Wait{}
	for _, entity := range page.Entities {
		if entity.BacklogQueueSize == 0 {
			continue
		}
		waitsReply, err := r.executeCall(model.NewGetWaitsCall(entity.InstanceId))
		if err != nil {
			return err
		}
		blockedByID[entity.InstanceId] = model.FindBlockedOperation(waitsReply.GetWaits())
	}
	return sendPage(r, page.Entities, page.ContinuationToken.GetValue(), func(entity *protocol.EntityMetadata) jsonObject {
		return encodeEntity(entity, blockedByID[entity.InstanceId])
	})
}
