package workload

import (
	"time"

	"github.com/perdure-dev/perdure"
)

// retriedCalls declares an activity, a child and an operation with one retry policy.
type retriedCalls struct {
	activity  perdure.Activity[string, string]
	child     perdure.Orchestration[string, string]
	operation perdure.Op[account, string, string]
}

func declareRetriedCalls(name string, policy perdure.RetryPolicy) retriedCalls {
	return retriedCalls{
		activity:  perdure.NewActivity[string, string](name, perdure.Retry(policy)),
		child:     declareOrchestration(name, perdure.Retry(policy)),
		operation: perdure.NewOp[string, string](accounts, name, perdure.Retry(policy)),
	}
}

var (
	// slowRetries waits 1ms before attempt 2, and Delay before attempt 3.
	slowRetries = declareRetriedCalls(
		"slow-retry",
		perdure.RetryPolicy{Attempts: 3, First: time.Millisecond, Factor: float64(Delay / time.Millisecond)},
	)
	fastRetries = declareRetriedCalls(
		"fast-retry",
		perdure.RetryPolicy{Attempts: 4, First: time.Millisecond, Factor: 1},
	)
)

func (w *Worker) registerRetried() {
	for _, calls := range []retriedCalls{slowRetries, fastRetries} {
		w.handleActivities(calls.activity)
		w.handleOrchestration(calls.child, plainActivity.Call)
		perdure.HandleOp(w.App, calls.operation, w.applyScriptedDeposit)
	}
}

// listRetryScenarios covers each kind of call, during a back-off and during attempt 2. The last attempt
// that the policy allows succeeds or fails, so the invocation counts verify that the attempt number was kept.
func listRetryScenarios() []Scenario {
	var scenarios []Scenario
	for _, kind := range []string{"activity", "child", "entity"} {
		for _, lastOutcome := range []outcome{succeed, fail} {
			scenarios = append(
				scenarios,
				buildRetryScenario(kind, true, lastOutcome),
				buildRetryScenario(kind, false, lastOutcome),
			)
		}
	}
	return scenarios
}

func buildRetryScenario(kind string, inBackoff bool, lastOutcome outcome) Scenario {
	id := "retry-" + kind + "-attempt"
	calls := fastRetries
	script := Script{generating: []outcome{fail, block}, finishing: []outcome{fail, fail, lastOutcome}}
	if inBackoff {
		id = "retry-" + kind + "-backoff"
		calls = slowRetries
		script = Script{generating: []outcome{fail, fail}, finishing: []outcome{lastOutcome}}
	}
	run := Expectation{Final: "completed: " + id + ":new", Delayed: inBackoff}
	entity := Expectation{Stored: "0 [] backlog=1", Final: "1 [" + id + ":new]", Delayed: inBackoff}
	if lastOutcome == fail {
		id += "-exhausted"
		run.Final = "failed: Scripted"
		entity.Final = absent
	}
	run.ID = id
	entity.ID = accounts.Key(id).ID()

	scenario := Scenario{Name: id, Scripts: map[string]Script{id: script}}
	switch kind {
	case "activity":
		scenario.Orchestration = calls.activity.Call
		run.Stored = "running: activity " + calls.activity.Name()
	case "child":
		scenario.Orchestration = callChild(calls.child)
		run.Stored = "running: child (running: activity plain)"
	case "entity":
		scenario.Orchestration = callScripted(calls.operation)
		run.Stored = "running: entity " + entity.ID
	}
	if inBackoff {
		run.Stored = "running: timer +1h"
		entity.Stored = absent
	}
	scenario.Expectations = []Expectation{run}
	if kind == "entity" {
		scenario.Expectations = append(scenario.Expectations, entity)
	}
	return scenario
}
