package cli

import (
	"errors"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type entitiesCommand struct {
	clientFlags
	List   listEntitiesCommand `cmd:"" help:"List entities, with their backlogs, locks and states."`
	Show   showEntityCommand   `cmd:"" help:"Show an entity, what blocks its queue, and its count of failed signals."`
	Get    getCommand          `cmd:"" help:"Print an entity's state."`
	Signal signalCommand       `cmd:"" help:"Send an operation, now or later, without waiting for it."`
	Call   callCommand         `cmd:"" help:"Run an operation, and print its result."`
	Put    putCommand          `cmd:"" help:"Set an entity's state, without running its code."`
	Skip   skipCommand         `cmd:"" help:"Fail the operation that blocks an entity's queue."`
	Delete deleteCommand       `cmd:"" help:"Delete idle, stalled or parked entities, without running their code."`
}

type entityName string

func (n entityName) Validate() error {
	if strings.Contains(string(n), "@") {
		return errors.New("an entity's name has no @: for @account@alice, write account alice")
	}
	return protocol.CheckName("the entity's name", string(n))
}

func (n entityName) buildID(key string) string { return protocol.EntityID(string(n), key) }

type entityArgs struct {
	Name entityName `arg:"" help:"The entity's name."`
	Key  string     `arg:"" help:"The entity's key."`
}

type entityFilter struct {
	Prefix nonEmptyString `group:"Filters" placeholder:"TEXT" help:"Entities whose key starts with this."`
	Since  pastTimeValue  `group:"Filters" placeholder:"WHEN" help:"Entities changed since a date, or within a time such as 12h."`
	Before pastTimeValue  `group:"Filters" placeholder:"WHEN" help:"Entities last changed before a date, or longer ago than a time such as 30d."`
}

// buildQuery selects entities of all names if name is empty.
func (f entityFilter) buildQuery(name entityName) model.EntityQuery {
	query := model.EntityQuery{
		ModifiedFrom: protocol.OptionalTime(f.Since.value),
		ModifiedTo:   protocol.OptionalTime(f.Before.value),
		PageSize:     listPageSize,
	}
	if name != "" {
		query.IDPrefix = name.buildID(string(f.Prefix))
	}
	return query
}

type listEntitiesCommand struct {
	Name *entityName `arg:"" optional:"" help:"Only entities of this name."`
	entityFilter
	limitFlag
}

func (listEntitiesCommand) Help() string {
	return "An entity that has a lock or queued work is listed even if it has no state yet.\n\n" +
		formatExamples("entities list", "entities list account --prefix eu- --json")
}

func (c *listEntitiesCommand) Run(s *session) error {
	var name entityName
	if c.Name != nil {
		name = *c.Name
	} else if c.Prefix != "" {
		return newExitError(exitUsage, "--prefix needs an entity's name")
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	query := c.buildQuery(name)
	query.IncludeState = true
	query.IncludeStateless = true
	emptyMessage := "No entity in the task hub " + s.target.Hub + " matches."
	rows := func(yield func(entityView, error) bool) {
		for entity, err := range client.listEntities(query) {
			if err == nil {
				entity.Blocked, err = client.findBlockedOperation(entity)
			}
			if !yield(entity, err) {
				return
			}
		}
	}
	return printList(
		s,
		rows,
		c.Limit,
		emptyMessage,
		"NAME",
		"KEY",
		"MODIFIED",
		"BACKLOG",
		"LOCKED BY",
		"BLOCKED",
		"STATE",
	)
}

type getCommand struct{ entityArgs }

func (getCommand) Help() string {
	return "It reads what is committed, and waits for no lock. --json adds the backlog, the lock's holder and a blocked operation.\n\n" +
		formatExamples(
			"entities get account alice",
		)
}

func (c *getCommand) Run(s *session) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	entity, err := client.getEntity(c.Name.buildID(c.Key))
	if err != nil {
		return err
	}
	if s.JSON {
		return printJSON(entity)
	}
	if entity.LockedBy != "" {
		printNotice("Locked by the run %s.", entity.LockedBy)
	}
	if entity.Blocked != nil {
		printNotice("Blocked at %s.", entity.Blocked.Text)
	}
	return s.printResult(entity.State)
}
