package workload

import "github.com/perdure-dev/perdure"

const awaitingEvent = "running: event proceed"

// listWaitScenarios covers runs that wait for a time, a worker, a resume, an event or a child.
func listWaitScenarios() []Scenario {
	return []Scenario{
		{
			Name:    "scheduled-start",
			Enqueue: func(c *Client) { c.startRun(activityCaller, "scheduled-start", perdure.Delay(Delay)) },
			Scripts: map[string]Script{"scheduled-start": succeedsAfter},
			Expectations: []Expectation{
				{
					ID:      "scheduled-start",
					Stored:  "pending: start +1h",
					Final:   "completed: scheduled-start:new",
					Delayed: true,
				},
			},
		},
		{
			Name: "no-worker",
			Enqueue: func(c *Client) {
				c.startRun(unservedListener, "no-worker")
				c.raiseEvent("no-worker", "queued")
			},
			Expectations: []Expectation{
				{ID: "no-worker", Stored: "pending: turn unserved", Final: "completed: queued"},
			},
		},
		{
			Name:          "suspended",
			Orchestration: chainSteps(plainActivity.Call, awaitEvent),
			Scripts:       map[string]Script{"suspended/1": succeedsBefore},
			Prepare: func(c *Client) {
				c.WaitForDescription("suspended", awaitingEvent)
				c.requireNoError(c.sdk.Suspend(c.ctx, "suspended", "sample"))
				c.raiseEvent("suspended", "buffered")
			},
			Release: func(c *Client) { c.requireNoError(c.sdk.Resume(c.ctx, "suspended", "test")) },
			Expectations: []Expectation{
				{
					ID:     "suspended",
					Stored: "suspended: resume, event proceed",
					Final:  "completed: suspended/1:old buffered",
				},
			},
		},
		{
			Name:          "timer",
			Orchestration: chainSteps(plainActivity.Call, awaitTimer),
			Scripts:       map[string]Script{"timer/1": succeedsBefore},
			Expectations: []Expectation{
				{ID: "timer", Stored: "running: timer +1h", Final: "completed: timer/1:old fired", Delayed: true},
			},
		},
		{
			Name:          "event",
			Orchestration: chainSteps(plainActivity.Call, awaitEvent, plainActivity.Call),
			Scripts:       map[string]Script{"event/1": succeedsBefore, "event/3": succeedsAfter},
			Release:       raiseProceed("event"),
			Expectations: []Expectation{
				{ID: "event", Stored: awaitingEvent, Final: "completed: event/1:old go event/3:new"},
			},
		},
		{
			Name: "child",
			Orchestration: chainSteps(
				callChild(activityCaller),
				callChild(eventListener, perdure.ID("child-fixed-id")),
			),
			Scripts: map[string]Script{"child/1": runsAcross},
			Release: func(c *Client) {
				c.WaitForDescription("child-fixed-id", awaitingEvent)
				c.raiseEvent("child-fixed-id", "go")
			},
			Expectations: []Expectation{
				{ID: "child", Stored: "running: child (running: activity plain)", Final: "completed: child/1:new go"},
				{ID: "child-fixed-id", Stored: absent, Final: "completed: go"},
			},
		},
	}
}

func awaitTimer(ctx *perdure.Context, _ string) (string, error) {
	start := ctx.Now()
	if _, err := ctx.After(Delay).Get(); err != nil {
		return "", err
	}
	if ctx.Now().Sub(start) < Delay {
		return "fired early", nil
	}
	return "fired", nil
}
