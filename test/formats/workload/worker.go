package workload

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/perdure-dev/perdure"
)

// Phase identifies the build that runs a worker. It is part of every activity result,
// so an output shows which results came from the sample and which were computed again.
type Phase string

// The phases of a sample.
const (
	Generating Phase = "old"
	Finishing  Phase = "new"
)

// outcome is what one invocation of an activity or a scripted operation does.
type outcome int

const (
	succeed outcome = iota
	fail
	throttle
	// block returns when its context is canceled. As the last outcome
	// of the phase Generating it repeats, because a restart redelivers the task.
	block
)

// Script lists the outcomes of all invocations with one input, in order, for each phase.
type Script struct{ generating, finishing []outcome }

// Scripts for a call that succeeds in one phase, or that is running in the sample.
var (
	succeedsBefore = Script{generating: []outcome{succeed}}
	succeedsAfter  = Script{finishing: []outcome{succeed}}
	runsAcross     = Script{generating: []outcome{block}, finishing: []outcome{succeed}}
)

var errScripted = perdure.NewError("Scripted")

type orchestrationFunc = func(*perdure.Context, string) (string, error)

// Worker is the code of some scenarios in one phase. It counts the invocations of their scripts.
type Worker struct {
	App *perdure.App

	phase    Phase
	outcomes map[string][]outcome

	mu               sync.Mutex
	invocationCounts map[string]int
}

// NewWorker registers the handlers of scenarios.
func NewWorker(phase Phase, scenarios []Scenario) *Worker {
	w := &Worker{
		App:              perdure.NewApp(),
		phase:            phase,
		outcomes:         map[string][]outcome{},
		invocationCounts: map[string]int{},
	}
	w.registerShared()
	for _, scenario := range scenarios {
		if scenario.Orchestration != nil {
			w.handleOrchestration(declareOrchestration(scenario.Name), scenario.Orchestration)
		}
		if scenario.Register != nil {
			scenario.Register(w)
		}
		for input, script := range scenario.Scripts {
			w.outcomes[input] = script.finishing
			if phase == Generating {
				w.outcomes[input] = script.generating
			}
		}
	}
	return w
}

// ListScriptMismatches names each input whose invocation count differs from the length of its script.
func (w *Worker) ListScriptMismatches() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := maps.Clone(w.invocationCounts)
	for input := range w.outcomes {
		counts[input] += 0
	}
	var mismatches []string
	for input, count := range counts {
		if expected := len(w.outcomes[input]); count != expected {
			mismatches = append(
				mismatches,
				fmt.Sprintf("input %q: %d invocations, expected %d", input, count, expected),
			)
		}
	}
	return mismatches
}

func (w *Worker) handleOrchestration(orchestration perdure.Orchestration[string, string], code orchestrationFunc) {
	perdure.HandleOrchestration(w.App, orchestration, code)
}

func (w *Worker) handleActivities(activities ...perdure.Activity[string, string]) {
	for _, activity := range activities {
		perdure.HandleActivity(w.App, activity, w.runScript)
	}
}

// runScript performs the next outcome for input. A success returns "input:phase".
func (w *Worker) runScript(ctx context.Context, input string) (string, error) {
	next, found := w.takeOutcome(input)
	switch {
	case !found:
		return "", fmt.Errorf("unscripted invocation with input %q", input)
	case next == fail:
		return "", errScripted
	case next == throttle:
		return "", perdure.Throttled(Delay)
	case next == block:
		<-ctx.Done()
		return "", ctx.Err()
	default:
		return input + ":" + string(w.phase), nil
	}
}

func (w *Worker) takeOutcome(input string) (next outcome, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	outcomes, index := w.outcomes[input], w.invocationCounts[input]
	if w.phase == Generating && index > 0 && index == len(outcomes) && outcomes[index-1] == block {
		return block, true
	}
	w.invocationCounts[input]++
	if index >= len(outcomes) {
		return 0, false
	}
	return outcomes[index], true
}
