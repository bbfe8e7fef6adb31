package cli

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/model"
)

type raiseCommand struct {
	ID    runID  `arg:"" predictor:"run" help:"The run's id."`
	Event string `arg:"" help:"The event's name."`
	inputFlags
	idempotencyKeyFlag
}

func (raiseCommand) Help() string { return formatExamples("instances raise order-17 approved true") }

func (c *raiseCommand) Run(s *session) error {
	input, err := c.readPayload(s.ctx)
	if err != nil {
		return err
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	id := string(c.ID)
	call := model.NewRaiseCall(model.Event{RunID: id, Name: c.Event, Input: input})
	if _, err = client.sendWithID(c.getRequestID(c.Event), call); err != nil {
		return err
	}
	return s.printOutput(map[string]string{"id": id, "event": c.Event}, fmt.Sprintf("Sent %s to %s.", c.Event, id))
}
