package cli

import (
	"iter"
	"strconv"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type parkedCommand struct {
	clientFlags
	List  listParkedCommand  `cmd:"" help:"List the parked work."`
	Retry retryParkedCommand `cmd:"" help:"Dispatch parked work again."`
}

type parkedView struct{ model.ParkedTask }

func (p parkedView) formatCells() []string {
	return []string{p.ID, p.Kind, p.Name, strconv.Itoa(int(p.CrashCount)), formatTime(p.Since)}
}

func (c *client) listParkedTasks() iter.Seq2[parkedView, error] {
	tasks := paginate(func(cursor string) ([]*protocol.ParkedTask, string, error) {
		reply, err := c.sendIdempotent(model.NewListParkedCall(cursor))
		return reply.GetParked().GetParked(), reply.GetParked().GetContinuationToken(), err
	})
	return filterMap(tasks, func(task *protocol.ParkedTask) (parkedView, bool) {
		return parkedView{ParkedTask: model.NewParkedTask(task)}, true
	})
}

type listParkedCommand struct{ limitFlag }

func (listParkedCommand) Help() string { return formatExamples("parked list") }

func (c *listParkedCommand) Run(s *session) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	emptyMessage := "No work is parked in the task hub " + s.target.Hub + "."
	return printList(s, client.listParkedTasks(), c.Limit, emptyMessage, "ID", "KIND", "NAME", "WORKERS LOST", "SINCE")
}

type retryParkedCommand struct {
	IDs []string `arg:"" optional:"" name:"id" sep:"none" help:"The runs or entities that the work blocks, as listed."`
	bulkFlags
}

func (retryParkedCommand) Help() string {
	return "Fix the code first, or the work crashes its worker again.\n\n" + formatExamples(
		"parked retry order-17",
		"parked retry --all",
	)
}

func (c *retryParkedCommand) Run(s *session) error {
	if (len(c.IDs) > 0) == c.All {
		return newExitError(exitUsage, "give either ids or --all")
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	action := bulkAction{verb: "Retry", pastTense: "Retried", noun: "id"}
	action.apply = func(id string) (actionResult, error) {
		_, err := client.sendIdempotent(model.NewRetryParkedCall(id))
		return actionResult{Changed: true}, err
	}
	if !c.All {
		return action.applyToIDs(s, c.bulkFlags, c.IDs)
	}
	ids := filterMap(client.listParkedTasks(), func(task parkedView) (string, bool) { return task.ID, true })
	return action.applyToMatches(s, c.bulkFlags, ids)
}
