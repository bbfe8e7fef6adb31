package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
)

type countCommand struct {
	SourceFlags
	appkit.Backend
	CountingFlags
	OutputFlags
	ProcessID string `name:"process-id" placeholder:"ID" help:"The process to run or resume. Default: the latest that was interrupted, or else a new one."`
}

// OutputFlags configure how the result is printed.
type OutputFlags struct {
	JSON bool `name:"json" help:"Print the progress and all agents as JSON."`
	Top  uint `default:"10" placeholder:"N" help:"How many agents each ranking shows (default: ${default})."`
}

func (c *countCommand) Run(ctx context.Context) error {
	source, _, err := c.openSource()
	if err != nil {
		return err
	}
	configureTerminalLogging()
	service, stop, err := c.startWorker(ctx, c.Backend, source)
	if err != nil {
		return err
	}
	defer stop()
	id, err := startOrResumeProcess(ctx, service, c.ProcessID)
	if err != nil {
		return err
	}
	err = c.waitAndPrintReport(ctx, service, id)
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted; to resume, rerun with --process-id %q", id)
	}
	return err
}

// startOrResumeProcess starts the process id, or resumes it if it exists, and returns its id. An empty id selects the
// latest running process with the same source and SkipSold, or else a new UUID.
func startOrResumeProcess(ctx context.Context, service counting.Service, id string) (string, error) {
	if id == "" {
		processes, err := service.ListProcesses(ctx)
		if err != nil {
			return "", err
		}
		for _, process := range processes {
			if process.Status == counting.Running && isSameCount(process.Plan, service.Plan) {
				id = cmp.Or(id, process.ProcessID)
			}
		}
		id = cmp.Or(id, uuid.NewString())
	}
	existing, err := service.GetProgress(ctx, id)
	switch {
	case errors.Is(err, counting.ErrNoProcess):
		message := counting.Message{ProcessID: id, MessageType: counting.BeginProcess, ObjectNumber: 1}
		if err = service.SendMessage(ctx, message); err == nil {
			fmt.Fprintf(os.Stderr, "Began process %s.\n", id)
		}
		return id, err
	case err != nil:
		return "", err
	case existing.Plan.Source != service.Plan.Source:
		return "", fmt.Errorf("process %q counts the source %s, not %s; choose another --process-id",
			id, existing.Plan.Source, service.Plan.Source)
	case service.Plan.SkipSold && !existing.Plan.SkipSold:
		return "", fmt.Errorf("process %q began without --skip-sold; choose another --process-id", id)
	case existing.Status == counting.Done:
		fmt.Fprintf(os.Stderr, "Process %s has finished before.\n", id)
		return id, nil
	}
	fmt.Fprintf(os.Stderr, "Resuming process %s.\n", id)
	return id, service.RetrySearches(ctx, id)
}

func isSameCount(a, b counting.Plan) bool { return a.Source == b.Source && a.SkipSold == b.SkipSold }

// waitAndPrintReport waits until the process id ends and prints its report. It returns an error if the status is failed
// or incomplete.
func (o OutputFlags) waitAndPrintReport(ctx context.Context, service counting.Service, id string) error {
	if err := showProgress(ctx, service, id); err != nil {
		return err
	}
	report, err := service.GetReport(ctx, id)
	if err != nil {
		return err
	}
	progress := report.Progress
	if o.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else if len(report.Agents) > 0 || !progress.Status.CanRetry() {
		err = printRankings(os.Stdout, report, int(min(o.Top, uint(len(report.Agents)))))
	}
	if progress.Status.CanRetry() {
		return fmt.Errorf("%s To retry, pass --process-id %q", progress.ErrorReason, id)
	}
	if progress.InErrorState {
		fmt.Fprintln(os.Stderr, "Warning:", progress.ErrorReason)
	}
	return err
}
