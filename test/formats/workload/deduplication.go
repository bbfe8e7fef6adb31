package workload

import "github.com/perdure-dev/perdure"

// DeduplicationWindow is the generator's --dedup-window. The records outlive every clock that a test sets.
const DeduplicationWindow = "36500d"

// listDeduplicationScenarios covers a start, an event, a signal and a call that the test repeats.
func listDeduplicationScenarios() []Scenario {
	return []Scenario{{
		Name:          "deduplicated",
		Orchestration: chainSteps(awaitEvent, awaitEvent),
		Enqueue:       func(*Client) {}, // Prepare starts the run, with an idempotency key
		Prepare:       sendIdempotentRequests,
		Release: func(c *Client) {
			sendIdempotentRequests(c)
			c.raiseEvent("deduplicated", "second")
		},
		Expectations: []Expectation{
			{ID: "deduplicated", Stored: awaitingEvent, Final: "completed: first second"},
			{ID: "@account@deduplicated", Stored: "11 [signal call]", Final: "11 [signal call]"},
		},
	}}
}

func sendIdempotentRequests(c *Client) {
	c.startRun(declareOrchestration("deduplicated"), "deduplicated", perdure.IdempotencyKey("start"))
	c.raiseEvent("deduplicated", "first", perdure.IdempotencyKey("event"))
	c.signalDeposit("deduplicated", entry{Label: "signal", Amount: 1}, perdure.IdempotencyKey("signal"))
	balance := c.callDeposit("deduplicated", entry{Label: "call", Amount: 10}, perdure.IdempotencyKey("call"))
	if balance != 11 {
		c.t.Errorf("call with an idempotency key returned %d, expected 11", balance)
	}
}
