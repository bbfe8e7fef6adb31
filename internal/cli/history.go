package cli

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type historyCommand struct {
	ID runID `arg:"" predictor:"run" help:"The run's id."`
}

func (historyCommand) Help() string {
	return "The table truncates payloads. --json prints every complete event, as perduretest.Replay reads them.\n\n" +
		formatExamples("instances history order-17", "instances history order-17 --json > testdata/order.json")
}

func (c *historyCommand) Run(s *session) error {
	client, run, err := connectAndGetRun(s, c.ID)
	if err != nil {
		return err
	}
	reply, err := client.sendIdempotent(model.NewGetHistoryCall(run.ID))
	if err != nil {
		return err
	}
	events, err := protocol.DecodeHistory(reply.GetHistory().GetChunks())
	if err != nil {
		return err
	}
	// NewHistory omits the kinds of events that only other servers write. Omit them here too, so that the
	// indexes of events and history are equal.
	events = slices.DeleteFunc(events, func(event *protocol.HistoryEvent) bool { return event.Event == nil })
	history, err := model.NewHistory(events)
	switch {
	case err != nil:
		return err
	case s.JSON:
		return printJSON(history)
	case len(history) == 0:
		printNotice("The run has not begun. perdure instances show says why.")
		return nil
	default:
		return printHistoryTable(history, model.BuildSteps(events), run.Created)
	}
}

// printHistoryTable prints a row for each event. The event numbers of steps must refer to history.
func printHistoryTable(history []model.HistoryEvent, steps []*model.Step, runCreated time.Time) error {
	// An outcome or a grant does not name its step, so its row takes the name from the request.
	requestNumbers := map[int]int{} // by event number
	for _, step := range steps {
		requestNumbers[step.GrantNumber] = step.RequestNumber
		if step.Phase != model.PhaseCanceled { // the event that cancels a step is not about that step
			requestNumbers[step.OutcomeNumber] = step.RequestNumber
		}
	}
	const maxSubjectWidth = 50
	subjects := map[int]string{} // by event number
	output := newTable("TIME", "AFTER", "EVENT", "NAME", "DETAILS")
	for i, event := range history {
		if event.Kind == "orchestratorStarted" { // begins every orchestration task, and has no fields
			continue
		}
		var details eventDetails
		if err := json.Unmarshal(event.Details, &details); err != nil {
			return err
		}
		number := i + 1
		subjects[number] = cmp.Or(details.formatSubject(), subjects[requestNumbers[number]])
		err := output.addRow(
			formatTime(event.Time),
			formatDuration(max(event.Time.Sub(runCreated), 0)),
			cmp.Or(eventLabels[event.Kind], event.Kind),
			truncateText(subjects[number], maxSubjectWidth),
			details.formatSummary(),
		)
		if err != nil {
			return err
		}
	}
	return output.flush()
}

var eventLabels = map[string]string{
	"executionStarted":                  "run started",
	"executionCompleted":                "run ended",
	"executionTerminated":               "run terminated",
	"executionSuspended":                "run suspended",
	"executionResumed":                  "run resumed",
	"taskScheduled":                     "activity called",
	"taskCompleted":                     "activity returned",
	"taskFailed":                        "activity failed",
	"subOrchestrationInstanceCreated":   "child started",
	"subOrchestrationInstanceCompleted": "child returned",
	"subOrchestrationInstanceFailed":    "child failed",
	"timerCreated":                      "timer set",
	"timerFired":                        "timer fired",
	"eventSent":                         "event sent",
	"eventRaised":                       "event received",
	"entityOperationSignaled":           "entity signalled",
	"entityOperationCalled":             "entity called",
	"entityOperationCompleted":          "entity returned",
	"entityOperationFailed":             "entity failed",
	"entityLockRequested":               "lock requested",
	"entityLockGranted":                 "lock granted",
	"entityUnlockSent":                  "lock released",
}

// eventDetails has the fields that the table shows, of all kinds of events.
type eventDetails struct {
	Name, Operation, InstanceID, TargetInstanceID string
	LockSet                                       []string
	FireAt                                        time.Time
	Input, Result, Output                         payload
	OrchestrationStatus, Decision                 string
	FailureDetails                                struct{ ErrorType, ErrorMessage string }
}

// formatSubject returns the names and ids in the event, or "" if it has none.
func (d eventDetails) formatSubject() string {
	return joinNonEmpty(d.TargetInstanceID, d.Operation, d.Name, d.InstanceID, strings.Join(d.LockSet, " "))
}

func (d eventDetails) formatSummary() string {
	const maxWidth = 200
	status := strings.ToLower(d.OrchestrationStatus + d.Decision)
	value := cmp.Or(d.Input, d.Result, d.Output).formatCompact()
	failure := model.Failure{Type: d.FailureDetails.ErrorType, Message: d.FailureDetails.ErrorMessage}
	return truncateText(joinNonEmpty(status, formatTime(d.FireAt), value, failure.String()), maxWidth)
}

func joinNonEmpty(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
