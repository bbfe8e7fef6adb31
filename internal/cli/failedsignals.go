package cli

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type failedSignalsCommand struct {
	clientFlags
	List    listFailedSignalsCommand `cmd:"" help:"List the failed signals of the task hub, or of one entity."`
	Retry   retrySignalsCommand      `cmd:"" help:"Move failed signals to the end of their entity's queue."`
	Discard discardSignalsCommand    `cmd:"" help:"Delete failed signals."`
}

type failedSignalView struct {
	Name      string         `json:"name"`
	Key       string         `json:"key"`
	ID        string         `json:"id"`
	Operation string         `json:"operation"`
	Input     payload        `json:"input,omitempty"`
	Attempts  int            `json:"attempts"`
	FailedAt  time.Time      `json:"failedAt"`
	Failure   *model.Failure `json:"failure"`
}

func newFailedSignalView(signal *protocol.FailedSignal) failedSignalView {
	name, key, _ := protocol.SplitEntityID(signal.InstanceId)
	return failedSignalView{
		Name:      name,
		Key:       key,
		ID:        signal.Id,
		Operation: signal.Operation,
		Input:     payload(signal.Input.GetValue()),
		Attempts:  int(signal.Attempts),
		FailedAt:  protocol.ToTime(signal.FailedAt),
		Failure:   model.NewFailure(signal.FailureDetails),
	}
}

func (v failedSignalView) formatCells() []string {
	return []string{
		v.Name,
		v.Key,
		v.ID,
		truncateText(v.Operation, 40),
		strconv.Itoa(v.Attempts),
		formatTime(v.FailedAt),
		truncateText(v.Failure.String(), 200),
	}
}

// listFailedSignals lists those of all entities if entityID is empty.
func (c *client) listFailedSignals(entityID string) iter.Seq2[failedSignalView, error] {
	signals := paginate(func(cursor string) ([]*protocol.FailedSignal, string, error) {
		reply, err := c.sendIdempotent(model.NewListFailedSignalsCall(entityID, cursor))
		return reply.GetFailedSignals().GetSignals(), reply.GetFailedSignals().GetContinuationToken(), err
	})
	return filterMap(signals, func(signal *protocol.FailedSignal) (failedSignalView, bool) {
		return newFailedSignalView(signal), true
	})
}

type listFailedSignalsCommand struct {
	Name *entityName `arg:"" optional:"" help:"The entity's name."`
	Key  *string     `arg:"" optional:"" help:"The entity's key."`
	limitFlag
}

func (listFailedSignalsCommand) Help() string {
	return "The order is by entity, and then oldest first. --json adds inputs and complete failures.\n\n" +
		formatExamples("failed-signals list", "failed-signals list account alice --json")
}

func (c *listFailedSignalsCommand) Run(s *session) error {
	var entityID string
	emptyMessage := "The task hub " + s.target.Hub + " has no failed signals."
	if c.Name != nil {
		if c.Key == nil {
			return newExitError(exitUsage, "give both the entity's name and its key, or neither")
		}
		entityID = c.Name.buildID(*c.Key)
		emptyMessage = "The entity " + entityID + " has no failed signals."
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	rows := client.listFailedSignals(entityID)
	return printList(s, rows, c.Limit, emptyMessage, "NAME", "KEY", "ID", "OPERATION", "ATTEMPTS", "FAILED", "FAILURE")
}

type retrySignalsCommand struct{ signalSelection }

func (retrySignalsCommand) Help() string {
	return "Signals are queued in the order given, or with --all oldest first. One that fails again is listed under a new id.\n\n" +
		formatExamples(
			"failed-signals retry account alice 42",
			"failed-signals retry account alice --all",
		)
}

func (c *retrySignalsCommand) Run(s *session) error {
	action := bulkAction{verb: "Retry", pastTense: "Queued", isSequential: true}
	return c.applyAction(s, action, model.NewRetrySignalCall)
}

type discardSignalsCommand struct{ signalSelection }

func (discardSignalsCommand) Help() string {
	return formatExamples("failed-signals discard account alice 42", "failed-signals discard account alice --all --yes")
}

func (c *discardSignalsCommand) Run(s *session) error {
	return c.applyAction(s, bulkAction{verb: "Discard", pastTense: "Discarded"}, model.NewDiscardSignalCall)
}

// signalSelection selects failed signals of one entity, by id or with --all.
type signalSelection struct {
	entityArgs
	IDs []string `arg:"" optional:"" name:"id" sep:"none" help:"The failed signals' ids, as listed."`
	bulkFlags
}

type signalCallBuilder func(entityID, signalID string) protocol.Call

func (c *signalSelection) applyAction(s *session, bulk bulkAction, buildCall signalCallBuilder) error {
	if (len(c.IDs) > 0) == c.All {
		return newExitError(exitUsage, "give either the ids of failed signals or --all")
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	entityID := c.Name.buildID(c.Key)
	c.promptSuffix = " of " + entityID
	bulk.noun = "failed signal"
	bulk.idPrefix = "failed signal "
	bulk.apply = func(id string) (actionResult, error) {
		_, err := client.sendOnce(buildCall(entityID, id))
		return actionResult{Changed: true}, err
	}
	stored := filterMap(
		client.listFailedSignals(entityID),
		func(signal failedSignalView) (string, bool) { return signal.ID, true },
	)
	if c.All {
		return bulk.applyToMatches(s, c.bulkFlags, stored)
	}

	var storedIDs []string
	if c.DryRun {
		err := forEachRow(s, stored, func(id string) bool {
			storedIDs = append(storedIDs, id)
			return true
		})
		if err != nil {
			return err
		}
	}
	return bulk.applyToNamed(s, c.bulkFlags, c.IDs, func(id string) (actionResult, error) {
		if !slices.Contains(storedIDs, id) {
			return actionResult{}, newExitError(
				exitNotFound,
				"entity %q has no failed signal with the id %q",
				entityID,
				id,
			)
		}
		return actionResult{Changed: true}, nil
	})
}
