package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type showEntityCommand struct {
	entityArgs
	Full bool `help:"Do not truncate a long state."`
}

func (showEntityCommand) Help() string {
	return "It also shows an entity that has a lock, queued work or failed signals, but no state.\n\n" +
		formatExamples("entities show account alice", "entities show account alice --json | jq .blocked")
}

type entityDetails struct {
	entityView
	FailedSignalCount int `json:"failedSignals"`
}

func (c *showEntityCommand) Run(s *session) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	id := c.Name.buildID(c.Key)
	entity, isActive, err := client.findEntity(id)
	if err != nil {
		return err
	}
	details := entityDetails{entityView: entity}
	if details.FailedSignalCount, err = countFailedSignals(s, client, id); err != nil {
		return err
	}
	if !isActive && details.FailedSignalCount == 0 {
		return newExitError(
			exitNotFound,
			"the entity %q has no state, lock, queued work or failed signal in the task hub %s",
			id,
			s.target.Hub,
		)
	}
	return s.printOutput(details, describeEntity(details, c.Full))
}

// findEntity reports whether the entity has a state, a lock or queued work. getEntity finds only an entity with a state.
func (c *client) findEntity(id string) (_ entityView, found bool, _ error) {
	// An id sorts before every other id that it is a prefix of, so only the first row can match.
	query := model.EntityQuery{IDPrefix: id, IncludeState: true, IncludeStateless: true, PageSize: 1}
	for entity, err := range c.listEntities(query) {
		if err == nil && entity.ID != id {
			break
		}
		if err == nil {
			entity.Blocked, err = c.findBlockedOperation(entity)
		}
		return entity, err == nil, err
	}
	return newEntityView(&protocol.EntityMetadata{InstanceId: id}), false, nil
}

// countFailedSignals returns 0 if the server is not a Perdure server.
func countFailedSignals(s *session, client *client, entityID string) (signalCount int, err error) {
	err = forEachRow(s, client.listFailedSignals(entityID), func(failedSignalView) bool {
		signalCount++
		return true
	})
	if isUnsupported(err) {
		return 0, nil
	}
	return signalCount, err
}

func describeEntity(entity entityDetails, full bool) string {
	fields := fieldList{full: full}
	fields.addField("ID", entity.ID)
	fields.addField("Backlog", strconv.Itoa(entity.Backlog))
	fields.addField("Locked by", entity.LockedBy)
	if entity.Blocked != nil {
		fields.addField("Blocked at", entity.Blocked.Text)
	}
	if entity.FailedSignalCount > 0 {
		fields.addField("Failed signals", fmt.Sprintf("%d (see perdure failed-signals list)", entity.FailedSignalCount))
	}
	if entity.State == "" {
		fields.addField("State", "(none)")
	} else {
		fields.addTime("Modified", entity.Modified)
		fields.addField("State", entity.State.formatIndented())
	}
	return strings.Join(fields.lines, "\n")
}
