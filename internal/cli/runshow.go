package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
)

type showCommand struct {
	ID   runID `arg:"" predictor:"run" help:"The run's id."`
	Full bool  `help:"Do not truncate long payloads and stacks."`
}

func (showCommand) Help() string {
	return formatExamples("instances show order-17", "instances show order-17 --json | jq .waits")
}

func (c *showCommand) Run(s *session) error {
	client, run, err := connectAndGetRun(s, c.ID)
	if err != nil {
		return err
	}
	reply, err := client.sendIdempotent(model.NewGetWaitsCall(run.ID))
	if err != nil && !isUnsupported(err) {
		return err
	}
	for _, wait := range reply.GetWaits().GetWaits() {
		run.Waits = append(run.Waits, model.NewWaitView(wait))
	}
	run.OmittedWaitCount = int(reply.GetWaits().GetOmitted())
	return s.printOutput(run, describeRun(run, c.Full))
}

func describeRun(run runView, full bool) string {
	fields := fieldList{full: full}
	fields.addField("ID", run.ID)
	fields.addField("Name", run.Name)
	fields.addField("Version", run.Version)
	fields.addField("Status", run.Status)
	fields.addField("Waiting for", describeWaits(run))
	if len(run.Waits) == 0 { // otherwise the stalled wait gives the reason
		fields.addField("Stalled", run.Stalled)
	}
	fields.addField("Parent", run.ParentID)
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(run.Tags)) {
		tags = append(tags, name+"="+run.Tags[name])
	}
	fields.addField("Tags", strings.Join(tags, "\n"))
	fields.addTime("Created", run.Created)
	fields.addTime("Scheduled", run.Scheduled)
	fields.addTime("Ended", run.Ended)
	if run.Ended.IsZero() {
		fields.addTime("Updated", run.Updated)
	}
	fields.addField("Input", run.Input.formatIndented())
	fields.addField("Custom status", run.CustomStatus.formatIndented())
	fields.addField("Output", run.Output.formatIndented())
	label := "Failure"
	for failure := run.Failure; failure != nil; failure = failure.Cause {
		fields.addField(label, failure.String())
		fields.addField("Stack", failure.Stack)
		label = "Caused by"
	}
	return strings.Join(fields.lines, "\n")
}

// describeWaits merges waits with equal text, as in a fan-out, into one line.
func describeWaits(run runView) string {
	var lines []string
	countByText := map[string]int{}
	for _, w := range run.Waits {
		text := w.Text
		if !w.Until.IsZero() {
			text += " (" + formatAge(w.Until) + ")"
		}
		countByText[text]++
		if countByText[text] == 1 {
			lines = append(lines, text)
		}
	}
	for i, text := range lines {
		if countByText[text] > 1 {
			lines[i] = fmt.Sprintf("%s (%d times)", text, countByText[text])
		}
	}
	if run.OmittedWaitCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", run.OmittedWaitCount))
	}
	return strings.Join(lines, "\n")
}
