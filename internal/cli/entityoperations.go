package cli

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type operationArgs struct {
	entityArgs
	Operation string `arg:"" help:"The operation's name."`
	inputFlags
	idempotencyKeyFlag
}

// prepareOperation reads the input before it connects, so that invalid input fails without a server.
func (a operationArgs) prepareOperation(s *session) (*client, model.Operation, error) {
	input, err := a.readPayload(s.ctx)
	if err != nil {
		return nil, model.Operation{}, err
	}
	operation := model.Operation{
		EntityID:  a.Name.buildID(a.Key),
		Name:      a.Operation,
		Input:     input,
		RequestID: a.getRequestID(a.Operation),
	}
	client, err := s.connect()
	return client, operation, err
}

type signalCommand struct {
	operationArgs
	scheduleFlags
}

func (signalCommand) Help() string {
	return formatExamples(
		"entities signal account alice deposit 100",
		"entities signal session s-42 expire --delay 30m",
	)
}

func (c *signalCommand) Run(s *session) error {
	client, operation, err := c.prepareOperation(s)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Queued %s for %s", operation.Name, operation.EntityID)
	if scheduledTime := c.getScheduledTime(); !scheduledTime.IsZero() {
		operation.ScheduledTime = protocol.OptionalTime(scheduledTime)
		message += ", at " + formatTime(scheduledTime)
	}
	if _, err := client.sendIdempotent(model.NewSignalCall(operation)); err != nil {
		return err
	}
	return s.printOutput(map[string]string{"id": operation.EntityID, "operation": operation.Name}, message+".")
}

type callCommand struct{ operationArgs }

func (callCommand) Help() string {
	return "It waits for a worker, and for any lock. It exits with 5 if the operation fails.\n\n" +
		formatExamples("entities call account alice withdraw 30 --timeout 10s", "entities call counter c add -- -5")
}

func (c *callCommand) Run(s *session) error {
	client, operation, err := c.prepareOperation(s)
	if err != nil {
		return err
	}
	reply, err := waitWithSpinner(s, "Waiting for a worker to run the operation", func() (*protocol.Reply, error) {
		return client.sendIdempotent(model.NewCallEntityCall(operation))
	})
	if err != nil {
		return err
	}
	if failure := model.NewFailure(reply.GetOutcome().GetFailure().GetFailureDetails()); failure != nil {
		return newExitError(exitFailed, "the operation %q failed: %s", c.Operation, failure)
	}
	return s.printResult(payload(reply.GetOutcome().GetSuccess().GetResult().GetValue()))
}
