package cli

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/model"
)

type skipCommand struct {
	entityArgs
	idempotencyKeyFlag
}

func (skipCommand) Help() string {
	return "entities show names the operation. Its caller gets an error, and a signal becomes a failed signal, which can be retried. " +
		"It exits with 4 if the queue is not blocked.\n\n" + formatExamples(
		"entities skip account alice",
	)
}

func (c *skipCommand) Run(s *session) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	id := c.Name.buildID(c.Key)
	if _, err := client.sendWithID(c.getRequestID(""), model.NewSkipOperationCall(id)); err != nil {
		return err
	}
	return s.printOutput(map[string]string{"id": id}, fmt.Sprintf("Skipped the blocked operation of %s.", id))
}
