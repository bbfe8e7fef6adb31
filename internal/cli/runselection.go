package cli

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// runSelection selects runs either by id or with filters.
type runSelection struct {
	IDs []runID `arg:"" optional:"" name:"id" sep:"none" predictor:"run" help:"The runs' ids. Or select runs with the filters, and confirm."`
	runFilter
	bulkFlags
}

// runAction is what a management command does to one run.
type runAction struct {
	verb, pastTense string
	rule            model.StatusRule
	// reachesDescendants means that the action also applies to the descendants of a run that rule ignores.
	reachesDescendants bool
	// apply returns the id of the run that the action created, if any.
	apply func(client *client, id string) (newID string, err error)
}

// newApplyFunc returns a runAction.apply that sends the call that buildCall returns for the run.
func newApplyFunc(buildCall func(id string) protocol.Call) func(*client, string) (string, error) {
	return func(client *client, id string) (string, error) {
		_, err := client.sendOnce(buildCall(id))
		return "", err
	}
}

func (c *runSelection) applyAction(s *session, action runAction) error {
	if hasIDs, hasFilters := len(c.IDs) > 0, c.All || !c.isEmpty(); hasIDs == hasFilters {
		return newExitError(exitUsage, "give either the ids of runs, or filters such as --status, --before or --all")
	}
	selectable := model.GetStatusNames(action.rule.Changed)
	if action.reachesDescendants {
		selectable = append(selectable, model.GetStatusNames(action.rule.Ignored)...)
	}
	for _, status := range c.Status {
		if !slices.Contains(selectable, status) {
			return newExitError(
				exitUsage,
				"--status %s: this command is for runs that are one of %v",
				status,
				selectable,
			)
		}
	}
	client, err := s.connect()
	if err != nil {
		return err
	}

	isDescendantsOnly := map[string]bool{} // by id, for the runs that the filters match
	bulk := bulkAction{verb: action.verb, pastTense: action.pastTense, noun: "run"}
	bulk.apply = func(id string) (actionResult, error) {
		newID, err := action.apply(client, id)
		return actionResult{Changed: !isDescendantsOnly[id], DescendantsOnly: isDescendantsOnly[id], NewID: newID}, err
	}
	if len(c.IDs) > 0 {
		return c.applyToNamedRuns(s, client, action, bulk)
	}
	if c.isEmpty() { // --all selects every live descendant directly
		c.Status = model.GetStatusNames(action.rule.Changed)
	} else if len(c.Status) == 0 {
		c.Status = selectable
	}
	ids := filterMap(c.listRuns(s, client, false), func(run runView) (string, bool) {
		if action.reachesDescendants && action.rule.IsIgnored(run.statusCode) {
			isDescendantsOnly[run.ID] = true
		}
		return run.ID, true
	})
	return bulk.applyToMatches(s, c.bulkFlags, ids)
}

// applyToNamedRuns reads each run first, because the engine's reply does not say that a run was unchanged.
func (c *runSelection) applyToNamedRuns(s *session, client *client, action runAction, bulk bulkAction) error {
	predictResult := func(id string) (actionResult, error) {
		run, err := client.getRun(id)
		switch {
		case err != nil || action.rule.IsChanged(run.statusCode):
			return actionResult{Changed: true}, err
		case action.rule.IsIgnored(run.statusCode):
			return actionResult{Reason: "it is " + run.Status, DescendantsOnly: action.reachesDescendants}, nil
		default:
			return actionResult{}, newExitError(exitConflict, "it is %s", run.Status)
		}
	}
	apply := bulk.apply
	bulk.apply = func(id string) (actionResult, error) {
		predicted, err := predictResult(id)
		if err != nil && getExitCode(err) != exitConflict { // the engine has a more specific error for a conflict
			return actionResult{}, err
		}
		isIgnored := err == nil && !predicted.Changed
		result, err := apply(id) // also if isIgnored, because the status may have changed since the read
		if isIgnored {
			result = predicted
		}
		return result, err
	}
	var ids []string
	for _, id := range c.IDs {
		if err := id.Validate(); err != nil {
			return newExitError(exitUsage, "%w", err)
		}
		ids = append(ids, string(id))
	}
	return bulk.applyToNamed(s, c.bulkFlags, ids, predictResult)
}

type selectionWithReason struct {
	runSelection
	Reason string `placeholder:"TEXT" help:"The reason to record with the action."`
}

type recursiveFlag struct {
	Recursive bool `short:"r" help:"Also apply to their descendants."`
}

// getPromptSuffix returns the value for bulkFlags.promptSuffix.
func (f recursiveFlag) getPromptSuffix() string {
	if f.Recursive {
		return " and their children"
	}
	return ""
}
