package cli

import "github.com/perdure-dev/perdure/internal/model"

type deleteCommand struct {
	Name entityName `arg:"" help:"The entities' name."`
	Keys []string   `arg:"" optional:"" name:"key" sep:"none" help:"Their keys. Or select entities with the filters, and confirm."`
	entityFilter
	bulkFlags
}

func (deleteCommand) Help() string {
	return "It needs no worker, and rejects an entity that is locked or has queued work, unless it is stalled or parked: then its queue runs again. " +
		"To delete behind queued work, signal the operation delete.\n\n" +
		formatExamples(
			"entities delete account alice",
			"entities delete session --before 30d",
		)
}

func (c *deleteCommand) Run(s *session) error {
	hasFilters := c.All || c.entityFilter != entityFilter{}
	if hasKeys := len(c.Keys) > 0; hasKeys == hasFilters {
		return newExitError(
			exitUsage,
			"give either the keys of entities, or filters such as --prefix, --before or --all",
		)
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	action := bulkAction{verb: "Delete", pastTense: "Deleted", noun: "entity"}
	action.apply = func(id string) (actionResult, error) {
		return actionResult{Changed: true}, client.deleteEntity(id)
	}
	if len(c.Keys) == 0 {
		entities := client.listEntities(c.buildQuery(c.Name))
		ids := filterMap(entities, func(entity entityView) (string, bool) { return entity.ID, true })
		return action.applyToMatches(s, c.bulkFlags, ids)
	}
	ids := make([]string, len(c.Keys))
	for i, key := range c.Keys {
		ids[i] = c.Name.buildID(key)
	}
	return action.applyToNamed(s, c.bulkFlags, ids, func(id string) (actionResult, error) {
		entity, err := client.getEntity(id)
		isRepairable := entity.Blocked != nil && (entity.Blocked.Stalled != "" || entity.Blocked.Parked)
		if (entity.LockedBy != "" || entity.Backlog > 0) && !isRepairable {
			err = newExitError(exitConflict, "it is locked or has queued work")
		}
		return actionResult{Changed: true}, err
	})
}

// deleteEntity returns an error with exitNotFound if the entity has no state.
func (c *client) deleteEntity(id string) error {
	call, err := model.NewDeleteEntityCall(id)
	if err != nil {
		return err
	}
	reply, err := c.sendOnce(call)
	if err == nil && reply.GetPurged().GetDeletedInstanceCount() == 0 {
		return c.newNoStateError(id)
	}
	return err
}
