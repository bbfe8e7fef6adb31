package cli

import "github.com/perdure-dev/perdure/internal/protocol"

type waitCommand struct {
	ID runID `arg:"" predictor:"run" help:"The run's id."`
}

func (waitCommand) Help() string {
	return "It exits with 5 if the run failed or was terminated, and with 6 after --timeout. --json prints the whole run.\n\n" +
		formatExamples(
			"instances wait order-17 --timeout 5m",
		)
}

func (c *waitCommand) Run(s *session) error {
	client, run, err := connectAndGetRun(s, c.ID)
	if err != nil {
		return err
	}
	if run.Ended.IsZero() {
		run, err = waitWithSpinner(s, "Waiting for the run to end", func() (runView, error) {
			return client.waitForCompletion(string(c.ID))
		})
		if err != nil {
			return err
		}
	}
	isCompleted := run.statusCode == protocol.OrchestrationStatus_COMPLETED
	switch {
	case s.JSON:
		err = printJSON(run)
	case isCompleted:
		err = s.printResult(run.Output)
	}
	switch {
	case err != nil || isCompleted:
		return err
	case run.Failure != nil:
		return newExitError(exitFailed, "the run %q failed: %s", run.ID, run.Failure)
	default:
		return newExitError(
			exitFailed,
			"the run %q was %s",
			run.ID,
			joinNonEmpty(run.Status, run.Output.formatCompact()),
		)
	}
}
