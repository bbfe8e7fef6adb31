package cli

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/schollz/progressbar/v3"
)

// bulkConcurrency is the number of concurrent requests of a bulk action. The server commits them in groups.
const bulkConcurrency = 256

type bulkFlags struct {
	All    bool `group:"Filters" help:"Everything that the command can apply to."`
	Yes    bool `short:"y" help:"Do not ask before changing what the filters match."`
	DryRun bool `help:"Print the ids that would be affected, and change nothing."`
	// promptSuffix follows the count of targets in the confirmation prompt, such as " and their children".
	promptSuffix string
}

// bulkAction is one action on many runs, entities or failed signals.
type bulkAction struct {
	// verb, pastTense and noun are for messages, such as "Delete", "Deleted" and "run".
	verb, pastTense, noun string
	apply                 func(id string) (actionResult, error)
	// idPrefix precedes an id in messages.
	idPrefix string
	// isSequential applies the action to one id at a time, in order.
	isSequential bool
}

// actionResult is the result of a bulkAction for one id.
type actionResult struct {
	ID      string `json:"id"`
	Changed bool   `json:"changed"`
	NewID   string `json:"newId,omitempty"`
	// Reason says why Changed is false.
	Reason string `json:"reason,omitempty"`
	// DescendantsOnly means that the run had finished, so the action applied only to its live descendants, if any.
	DescendantsOnly bool `json:"descendantsOnly,omitempty"`
}

// applyToMatches collects matches, asks for confirmation, and applies the action to exactly those ids.
// An id that starts to match after the search is not affected.
func (a bulkAction) applyToMatches(s *session, flags bulkFlags, matches iter.Seq2[string, error]) error {
	var ids []string
	bar, clearBar := showProgress("Searching", unknownTotal,
		progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(false))
	err := forEachRow(s, matches, func(id string) bool {
		ids = append(ids, id)
		_ = bar.Add(1) // fails only if rendering fails
		return true
	})
	clearBar()
	if err != nil {
		return err
	}
	ids = removeDuplicates(ids)
	if len(ids) > 0 && !flags.Yes && !flags.DryRun {
		if err := promptConfirmation(s.ctx, a.formatPrompt(s, flags, ids)); err != nil {
			return err
		}
	}
	return a.applyToIDs(s, flags, ids)
}

func (a bulkAction) formatPrompt(s *session, flags bulkFlags, ids []string) string {
	const maxSampleIDs = 3
	sample := strings.Join(ids[:min(len(ids), maxSampleIDs)], ", ")
	if len(ids) > maxSampleIDs {
		sample += ", …"
	}
	return fmt.Sprintf("%s %s (%s)%s in the task hub %s at %s?",
		a.verb, formatCount(len(ids), a.noun), sample, flags.promptSuffix, s.target.Hub, s.target.Address)
}

// applyToNamed is for ids that the user gave. A dry run omits those for which predictResult reports no change.
func (a bulkAction) applyToNamed(
	s *session, flags bulkFlags, ids []string, predictResult func(id string) (actionResult, error),
) error {
	if !flags.DryRun {
		return a.applyToIDs(s, flags, ids)
	}
	results, firstErr := bulkAction{verb: "Checking", apply: predictResult}.collectResults(s, removeDuplicates(ids))
	if firstErr != nil && !isSkippable(firstErr) {
		return firstErr
	}
	var affectedIDs []string
	for _, result := range results {
		if result.Changed || result.DescendantsOnly {
			affectedIDs = append(affectedIDs, result.ID)
		} else {
			printNotice("Would leave %s alone: %s.", a.idPrefix+result.ID, result.Reason)
		}
	}
	if err := a.applyToIDs(s, flags, affectedIDs); err != nil || firstErr == nil {
		return err
	}
	return a.newPartialError(firstErr)
}

// applyToIDs continues after an id that is unknown or in the wrong status, and then returns an error
// with the exit code of the first such id.
func (a bulkAction) applyToIDs(s *session, flags bulkFlags, ids []string) error {
	ids = removeDuplicates(ids)
	if flags.DryRun {
		printNotice("Would %s %s%s.", strings.ToLower(a.verb), formatCount(len(ids), a.noun), flags.promptSuffix)
		if len(ids) == 0 && !s.JSON {
			return nil
		}
		return s.printOutput(append([]string{}, ids...), strings.Join(ids, "\n"))
	}
	results, firstErr := a.collectResults(s, ids)
	if err := a.printResults(s, results, firstErr); err != nil || firstErr == nil {
		return err
	}
	if len(ids) > 1 && isSkippable(firstErr) {
		return a.newPartialError(firstErr)
	}
	return firstErr
}

func (a bulkAction) newPartialError(cause error) error {
	return newExitError(getExitCode(cause), "not every %s could be changed", a.noun)
}

// removeDuplicates keeps the first occurrence of each id, in place.
func removeDuplicates(ids []string) []string {
	seen := make(map[string]bool, len(ids))
	return slices.DeleteFunc(ids, func(id string) bool {
		isDuplicate := seen[id]
		seen[id] = true
		return isDuplicate
	})
}

// isSkippable reports whether err affects only one id, so that the action can continue with the others.
func isSkippable(err error) bool {
	code := getExitCode(err)
	return code == exitNotFound || code == exitConflict
}

// collectResults calls a.apply for each id, in batches. It stops after a batch with an error that is not
// skippable, and returns that error. Otherwise it returns the first skippable one.
func (a bulkAction) collectResults(s *session, ids []string) (results []actionResult, firstErr error) {
	results = []actionResult{} // not nil, so that it encodes as a JSON array
	bar, clearBar := showProgress(a.verb, int64(max(len(ids), 1)), progressbar.OptionShowCount())
	defer clearBar()
	defer s.stopResponseTimer()
	batchSize := bulkConcurrency
	if a.isSequential {
		batchSize = 1
	}
	for batch := range slices.Chunk(ids, batchSize) {
		s.startResponseTimer()
		batchResults := make([]actionResult, len(batch))
		errs := make([]error, len(batch))
		var calls sync.WaitGroup
		for i, id := range batch {
			calls.Go(func() {
				batchResults[i], errs[i] = a.apply(id)
				batchResults[i].ID = id
			})
		}
		calls.Wait()
		var fatalErr error
		for i, err := range errs {
			switch {
			case err == nil:
				results = append(results, batchResults[i])
			case isSkippable(err):
				results = append(results, actionResult{ID: batch[i], Reason: formatError(err)})
				firstErr = cmp.Or(firstErr, err)
			default:
				fatalErr = cmp.Or(fatalErr, err)
			}
		}
		if fatalErr != nil {
			return results, fatalErr
		}
		_ = bar.Add(len(batch)) // fails only if rendering fails
	}
	return results, firstErr
}

func (a bulkAction) printResults(s *session, results []actionResult, firstErr error) error {
	if s.JSON {
		return printJSON(results)
	}
	var lines []string
	addLine := func(format string, args ...any) { lines = append(lines, a.pastTense+" "+fmt.Sprintf(format, args...)) }
	var changedCount, finishedCount int
	for _, result := range results {
		switch {
		case result.Changed:
			changedCount++
			if result.NewID != "" {
				addLine("%s as %s.", result.ID, result.NewID)
			} else if len(results) == 1 {
				addLine("%s.", a.idPrefix+result.ID)
			}
		case result.DescendantsOnly:
			finishedCount++
			if len(results) == 1 {
				addLine("any live descendants of %s, which had already finished.", result.ID)
			}
		case len(results) > 1 || firstErr == nil: // otherwise firstErr gives the reason
			printNotice("Left %s alone: %s.", a.idPrefix+result.ID, result.Reason)
		}
	}
	if len(results) > 1 || (len(results) == 0 && firstErr == nil) {
		addLine("%s.", formatCount(changedCount, a.noun))
	}
	if len(results) > 1 && finishedCount > 0 {
		addLine("any live descendants of %s.", formatCount(finishedCount, "finished "+a.noun))
	}
	if len(lines) == 0 {
		return nil
	}
	return printLines(strings.Join(lines, "\n"))
}
