package cli

import (
	"iter"
	"strconv"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// entityView is an entity as the commands print it.
type entityView struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Key      string          `json:"key"`
	Modified time.Time       `json:"modified,omitzero"`
	Backlog  int             `json:"backlog"`
	LockedBy string          `json:"lockedBy,omitempty"`
	Blocked  *model.WaitView `json:"blocked,omitempty"`
	State    payload         `json:"state,omitempty"`
}

// newEntityView leaves Blocked nil: findBlockedOperation needs another request.
func newEntityView(entity *protocol.EntityMetadata) entityView {
	name, key, _ := protocol.SplitEntityID(entity.InstanceId)
	view := entityView{
		ID:       entity.InstanceId,
		Name:     name,
		Key:      key,
		Backlog:  int(entity.BacklogQueueSize),
		LockedBy: entity.LockedBy.GetValue(),
		State:    payload(entity.SerializedState.GetValue()),
	}
	if entity.LastModifiedTime.GetSeconds() > 0 {
		view.Modified = entity.LastModifiedTime.AsTime()
	}
	return view
}

func (e entityView) formatCells() []string {
	const maxStateWidth = 100
	state := truncateText(e.State.formatCompact(), maxStateWidth)
	return []string{
		e.Name,
		e.Key,
		formatTime(e.Modified),
		strconv.Itoa(e.Backlog),
		e.LockedBy,
		summarizeBlocked(e.Blocked),
		state,
	}
}

// summarizeBlocked returns the cause for a table cell, or "" if wait is nil.
func summarizeBlocked(wait *model.WaitView) string {
	switch {
	case wait == nil:
		return ""
	case wait.Parked:
		return "parked"
	case wait.NoWorker:
		return "no worker"
	case !wait.Until.IsZero():
		return "retrying"
	default:
		return "stalled"
	}
}

// listEntities returns the entities of all pages of query, without Blocked.
func (c *client) listEntities(query model.EntityQuery) iter.Seq2[entityView, error] {
	entities := paginate(func(cursor string) ([]*protocol.EntityMetadata, string, error) {
		query.Cursor = cursor
		reply, err := c.sendIdempotent(model.NewListEntitiesCall(query))
		return reply.GetEntities().GetEntities(), reply.GetEntities().GetContinuationToken().GetValue(), err
	})
	return filterMap(entities, func(entity *protocol.EntityMetadata) (entityView, bool) {
		return newEntityView(entity), true
	})
}

// getEntity returns an error with exitNotFound if the entity has no state.
func (c *client) getEntity(id string) (entityView, error) {
	reply, err := c.sendIdempotent(model.NewGetEntityCall(id))
	if err != nil {
		return entityView{}, err
	}
	if !reply.GetEntity().GetExists() {
		return entityView{}, c.newNoStateError(id)
	}
	entity := newEntityView(reply.GetEntity().GetEntity())
	entity.Blocked, err = c.findBlockedOperation(entity)
	return entity, err
}

func (c *client) newNoStateError(id string) error {
	return newExitError(exitNotFound, "the entity %q has no state in the task hub %s", id, c.hub)
}

// findBlockedOperation returns nil if the entity's queue is not blocked, or the server is not a Perdure server.
func (c *client) findBlockedOperation(entity entityView) (*model.WaitView, error) {
	if entity.Backlog == 0 {
		return nil, nil
	}
	reply, err := c.sendIdempotent(model.NewGetWaitsCall(entity.ID))
	if isUnsupported(err) {
		return nil, nil
	}
	return model.NewWaitView(model.FindBlockedOperation(reply.GetWaits())), err
}
