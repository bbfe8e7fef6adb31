package workload

import (
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure"
)

// In format 1 the first orchestration task of an execution gets at most 16 events. The first
// execution reads one of those and carries 15 over; the other 4 are never delivered to it.
const raisedEventCount = 20

const continuedOutput = "completed: second-child 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20"

// listContinueAsNewScenarios covers runs in their second execution, with unread events and a live child of the first.
func listContinueAsNewScenarios() []Scenario {
	return []Scenario{
		buildContinueAsNewScenario("continued-running", true, "running: child continued-running-second-child"),
		buildContinueAsNewScenario("continued-pending", false, "running: turn continued-pending version=2"),
	}
}

// buildContinueAsNewScenario leaves the unread events in the history of the second
// execution if that has a worker in the phase Generating, and otherwise in its inbox.
func buildContinueAsNewScenario(id string, hasWorker bool, stored string) Scenario {
	firstChild, secondChild := id+"-first-child", id+"-second-child"
	secondVersion := declareOrchestration(id, perdure.Version("2"))
	return Scenario{
		Name: id,
		Orchestration: func(ctx *perdure.Context, input string) (string, error) {
			eventListener.Start(ctx, input, perdure.ID(firstChild))
			if _, err := proceed.Next(ctx).Get(); err != nil {
				return "", err
			}
			return secondVersion.ContinueAsNew(ctx, secondChild)
		},
		Register: func(w *Worker) {
			if hasWorker || w.phase == Finishing {
				w.handleOrchestration(secondVersion, readChildAndEvents)
			}
		},
		Enqueue: func(c *Client) {
			c.startRun(declareOrchestration(id), id)
			for number := 1; number <= raisedEventCount; number++ {
				c.raiseEvent(id, strconv.Itoa(number))
			}
		},
		// Both children are step 1 of their execution. The first one's result arrives first, and must be dropped.
		Release: func(c *Client) {
			c.WaitForDescription(secondChild, awaitingEvent)
			c.raiseEvent(firstChild, "first-child")
			c.WaitForDescription(firstChild, "completed: first-child")
			c.raiseEvent(secondChild, "second-child")
		},
		Expectations: []Expectation{
			{ID: id, Stored: stored, Final: continuedOutput},
			{ID: firstChild, Stored: awaitingEvent, Final: "completed: first-child"},
		},
	}
}

func readChildAndEvents(ctx *perdure.Context, childID string) (string, error) {
	result, err := eventListener.Call(ctx, childID, perdure.ID(childID))
	if err != nil {
		return "", err
	}
	values := []string{result}
	for range raisedEventCount - 1 {
		value, err := proceed.Next(ctx).Get()
		if err != nil {
			return "", err
		}
		values = append(values, value)
	}
	return strings.Join(values, " "), nil
}
