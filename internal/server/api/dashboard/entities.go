package dashboard

import (
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

func (c *requestContext) showEntities() error {
	reply, err := c.sendCall(model.NewListEntitiesCall(model.EntityQuery{
		IDPrefix:         c.getTrimmedQuery("q"),
		IncludeState:     true,
		IncludeStateless: true,
		PageSize:         listPageSize,
		Cursor:           c.GetQuery("after"),
	}))
	if err != nil {
		return err
	}
	data := entitiesData{QueryEntitiesResponse: reply.GetEntities(), BlockedByID: map[string]*waitRow{}}
	for _, entity := range data.Entities {
		if entity.BacklogQueueSize == 0 {
			continue
		}
		if data.BlockedByID[entity.InstanceId], err = c.findBlockedOperation(entity.InstanceId); err != nil {
			return err
		}
	}
	c.renderPage(page{Template: "entities", Title: "Entities", Section: "entities", Live: true, Data: data})
	return nil
}

type entitiesData struct {
	*protocol.QueryEntitiesResponse
	BlockedByID map[string]*waitRow
}

// findBlockedOperation returns nil if the entity's queue is not blocked.
func (c *requestContext) findBlockedOperation(entityID string) (*waitRow, error) {
	reply, err := c.sendCall(model.NewGetWaitsCall(entityID))
	if blocked := model.FindBlockedOperation(reply.GetWaits()); blocked != nil {
		return new(newWaitRow(blocked)), nil
	}
	return nil, err
}

type entityData struct {
	ID, Name, Key string
	// Stored is nil while the entity has no state.
	Stored  *protocol.EntityMetadata
	Backlog query.EntityBacklog
	// Blocked is the operation that blocks the queue, or nil.
	Blocked *waitRow
	// FailedSignals holds only the first page.
	FailedSignals *protocol.ListFailedSignalsResponse
	Actions       []*action
}

// getEntity returns nil for an entity without a state.
func (c *requestContext) getEntity(id string) (*protocol.EntityMetadata, error) {
	reply, err := c.sendCall(model.NewGetEntityCall(id))
	return reply.GetEntity().GetEntity(), err
}

func (c *requestContext) showEntity() error {
	id, err := protocol.NormalizeEntityID(c.GetQuery("id"))
	if err != nil {
		return newInvalidError("%v", err)
	}
	data := entityData{ID: id, Actions: c.filterAllowed(signal, putState, deleteEntity)}
	data.Name, data.Key, _ = protocol.SplitEntityID(id)
	if data.Stored, err = c.getEntity(id); err != nil {
		return err
	}
	if data.Backlog, err = c.node.GetEntityBacklog(c.r.Context(), c.Hub, id); err != nil {
		return err
	}
	if data.FailedSignals, err = c.listFailedSignals(id, ""); err != nil {
		return err
	}
	isEmpty := data.Stored == nil && data.Backlog.Length == 0 && data.Backlog.LockedBy == "" &&
		len(data.FailedSignals.Signals) == 0
	// A successful action that emptied the entity must not redirect to an error page.
	if isEmpty && c.GetQuery("done") == "" {
		return protocol.Errorf(
			protocol.CodeNotFound,
			"the entity %.300q has no state, lock, queued work or failed signal",
			id,
		)
	}
	if data.Blocked, err = c.findBlockedOperation(id); err != nil {
		return err
	}
	if data.Blocked != nil {
		data.Actions = append(c.filterAllowed(skipOperation), data.Actions...)
		if data.Blocked.Parked {
			data.Actions = append(c.filterAllowed(retry), data.Actions...)
		}
	}
	c.renderPage(page{Template: "entity", Title: id, Section: "entities", Live: true, Data: data})
	return nil
}
