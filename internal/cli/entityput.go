package cli

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/model"
)

type putCommand struct {
	entityArgs
	inputFlags
}

func (putCommand) Help() string {
	return "The input is the new state. A state that no connected worker can decode is rejected. So is an entity that is locked " +
		"or has queued work, unless it is stalled or parked: then its queue runs again with the new state.\n\n" +
		formatExamples(
			`entities put account alice '{"balance":70}'`,
			"entities put account alice --input-file state.json",
		)
}

func (c *putCommand) Run(s *session) error {
	state, err := c.readPayload(s.ctx)
	if err != nil {
		return err
	}
	id := c.Name.buildID(c.Key)
	call, err := model.NewPutEntityCall(id, state)
	if err != nil {
		return err
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	if _, err := client.sendOnce(call); err != nil {
		return err
	}
	return s.printOutput(map[string]string{"id": id}, fmt.Sprintf("Set the state of %s.", id))
}
