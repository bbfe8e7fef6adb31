package cli

import (
	"cmp"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type startCommand struct {
	Name string `arg:"" help:"The orchestration."`
	inputFlags
	ID      *runID            `name:"id" placeholder:"ID" help:"The run's id. Default: a fresh UUID"`
	Version string            `placeholder:"VERSION" help:"The orchestration's version."`
	Tag     map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A label for the run. Repeat it for more."`
	Replace bool              `help:"Reuse the id of a finished run, whose history is deleted."`
	Wait    bool              `short:"w" help:"Wait for the run to end, and print its output."`
	scheduleFlags
	idempotencyKeyFlag
}

func (startCommand) Help() string {
	return formatExamples(
		`instances start greet '"Ada"' --wait`,
		"instances start transfer --id order-17 --input-file order.json",
		"instances start report --delay 2h --tag team=billing")
}

func (c *startCommand) Run(s *session) error {
	input, err := c.readPayload(s.ctx)
	if err != nil {
		return err
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	requestID := c.getRequestID(c.Name)
	id := *cmp.Or(c.ID, new(runID(requestID)))
	start := model.Start{
		ID:            string(id),
		Name:          c.Name,
		Version:       c.Version,
		Input:         input,
		Tags:          c.Tag,
		ScheduledTime: protocol.OptionalTime(c.getScheduledTime()),
	}
	if c.Replace {
		start.Reuse = model.ReplaceFinished
	}
	_, err = client.sendWithID(requestID, model.NewStartCall(start))
	if err != nil {
		return err
	}
	if c.Wait {
		printNotice("Started %s.", id)
		return (&waitCommand{ID: id}).Run(s)
	}
	return s.printOutput(map[string]runID{"id": id}, string(id))
}
