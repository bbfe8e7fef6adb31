package cli

import (
	"errors"
	"iter"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type instancesCommand struct {
	clientFlags
	List      listRunsCommand  `cmd:"" help:"List runs, the newest first."`
	Show      showCommand      `cmd:"" help:"Show a run, and what it is waiting for."`
	History   historyCommand   `cmd:"" help:"Show a run's steps."`
	Start     startCommand     `cmd:"" help:"Start a run, and print its id."`
	Wait      waitCommand      `cmd:"" help:"Wait for a run to end, and print its output."`
	Raise     raiseCommand     `cmd:"" help:"Send an event to a run."`
	Suspend   suspendCommand   `cmd:"" help:"Pause runs. They keep their locks."`
	Resume    resumeCommand    `cmd:"" help:"Resume suspended runs."`
	Terminate terminateCommand `cmd:"" help:"End runs immediately, and release their locks."`
	Rewind    rewindCommand    `cmd:"" help:"Retry the failed steps of failed runs."`
	Restart   restartCommand   `cmd:"" help:"Run finished runs again from the start."`
	Purge     purgeCommand     `cmd:"" help:"Delete finished runs with their histories."`
}

// runID is validated so that an entity id cannot reach a call that accepts both kinds of id.
type runID string

func (id runID) Validate() error { return protocol.CheckInstanceID(string(id)) }

type statusList []string

// AfterApply is called by kong if the flag was given. An empty list would match every status.
func (s statusList) AfterApply() error {
	if len(s) == 0 {
		return errors.New("--status: the value is empty")
	}
	return nil
}

type runFilter struct {
	Status statusList     `group:"Filters" enum:"pending,running,suspended,completed,failed,terminated" placeholder:"STATUS" help:"Any of pending, running, suspended, completed, failed and terminated."`
	Name   nonEmptyString `group:"Filters" placeholder:"NAME" help:"Runs of this orchestration."`
	Prefix nonEmptyString `group:"Filters" placeholder:"TEXT" help:"Runs whose id starts with this, in the order of their ids."`
	Since  pastTimeValue  `group:"Filters" placeholder:"WHEN" help:"Runs created since a date, or within a time such as 12h."`
	Before pastTimeValue  `group:"Filters" placeholder:"WHEN" help:"Runs created before a date, or longer ago than a time such as 30d."`
}

func (f runFilter) isEmpty() bool {
	return len(f.Status) == 0 && f.Name == "" && f.Prefix == "" && f.Since.value.IsZero() && f.Before.value.IsZero()
}

// listRuns applies f.Name on the client, because the server has no index of names.
func (f runFilter) listRuns(s *session, client *client, includePayloads bool) iter.Seq2[runView, error] {
	states := paginate(func(cursor string) ([]*protocol.OrchestrationState, string, error) {
		statuses, err := model.ParseStatuses(f.Status)
		if err != nil {
			return nil, "", err
		}
		reply, err := client.sendIdempotent(model.NewListRunsCall(model.RunQuery{
			Statuses:        statuses,
			CreatedFrom:     protocol.OptionalTime(f.Since.value),
			CreatedTo:       protocol.OptionalTime(f.Before.value),
			IDPrefix:        string(f.Prefix),
			IncludePayloads: includePayloads,
			PageSize:        listPageSize,
			Cursor:          cursor,
		}))
		page := reply.GetInstances()
		return page.GetOrchestrationState(), page.GetContinuationToken().GetValue(), err
	})
	return filterMap(states, func(state *protocol.OrchestrationState) (runView, bool) {
		s.startResponseTimer() // a row that the name excludes is still a response
		return newRunView(state), f.Name == "" || strings.EqualFold(string(f.Name), state.Name)
	})
}

type limitFlag struct {
	Limit uint `short:"n" default:"100" placeholder:"N" help:"List at most this many, or with 0 all. Default: ${default}"`
}

type listRunsCommand struct {
	runFilter
	limitFlag
	Payloads bool `help:"With --json, add inputs, outputs and custom statuses."`
}

func (listRunsCommand) Help() string {
	return formatExamples(
		"instances list --status running,suspended",
		"instances list --name transfer --status failed --since 12h",
		"instances list --limit 0 --json | jq -r '.[].id'")
}

func (c *listRunsCommand) Run(s *session) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	emptyMessage := "No run in the task hub " + s.target.Hub + " matches."
	rows := c.listRuns(s, client, c.Payloads && s.JSON)
	return printList(s, rows, c.Limit, emptyMessage, "ID", "NAME", "STATUS", "CREATED", "DURATION")
}
