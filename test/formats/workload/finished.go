package workload

import (
	"strings"

	"github.com/perdure-dev/perdure"
)

const failedByScript = "failed: Scripted"

// listFinishedScenarios covers failed and completed runs that a later command still depends on.
func listFinishedScenarios() []Scenario {
	failsOnce := Script{generating: []outcome{fail}, finishing: []outcome{succeed}}
	return []Scenario{
		{
			Name:          "rewind-activity",
			Orchestration: chainSteps(plainActivity.Call, plainActivity.Call),
			Scripts:       map[string]Script{"rewind-activity/1": succeedsBefore, "rewind-activity/2": failsOnce},
			Release:       rewindRun("rewind-activity"),
			Expectations: []Expectation{
				{
					ID:     "rewind-activity",
					Stored: failedByScript,
					Final:  "completed: rewind-activity/1:old rewind-activity/2:new",
				},
			},
		},
		{
			Name:          "rewind-parent",
			Orchestration: chainSteps(plainActivity.Call, callChild(activityCaller, perdure.ID("rewind-child"))),
			Scripts:       map[string]Script{"rewind-parent/1": succeedsBefore, "rewind-parent/2": failsOnce},
			Release:       rewindRun("rewind-parent"),
			Expectations: []Expectation{
				{
					ID:     "rewind-parent",
					Stored: failedByScript,
					Final:  "completed: rewind-parent/1:old rewind-parent/2:new",
				},
				{ID: "rewind-child", Stored: failedByScript, Final: "completed: rewind-parent/2:new"},
			},
		},
		{
			Name:          "rewind-exhausted",
			Orchestration: fastRetries.activity.Call,
			Scripts: map[string]Script{
				"rewind-exhausted": {generating: []outcome{fail, fail, fail, fail}, finishing: []outcome{succeed}},
			},
			Release: rewindRun("rewind-exhausted"),
			Expectations: []Expectation{
				{ID: "rewind-exhausted", Stored: failedByScript, Final: "completed: rewind-exhausted:new"},
			},
		},
		{
			Name:          "failed-parent",
			Orchestration: failBesideChildren,
			Scripts:       map[string]Script{"failed-parent": {generating: []outcome{fail}}},
			Release:       raiseProceed("failed-parent-child-1", "failed-parent-child-2"),
			Expectations: []Expectation{
				{ID: "failed-parent", Stored: failedByScript, Final: failedByScript},
				{ID: "failed-parent-child-1", Stored: awaitingEvent, Final: "completed: go"},
				{ID: "failed-parent-child-2", Stored: awaitingEvent, Final: "completed: go"},
			},
		},
		{
			// Child 1 reports to the failed parent before the sample is taken, and child 2 after the rewind.
			Name:          "rewind-live",
			Orchestration: failBesideChildren,
			Scripts:       map[string]Script{"rewind-live": failsOnce},
			Prepare: func(c *Client) {
				c.WaitForDescription("rewind-live", failedByScript)
				c.raiseEvent("rewind-live-child-1", "early")
			},
			Release: func(c *Client) {
				rewindRun("rewind-live")(c)
				c.raiseEvent("rewind-live-child-2", "late")
			},
			Expectations: []Expectation{
				{ID: "rewind-live", Stored: failedByScript, Final: "completed: rewind-live:new early late"},
				{ID: "rewind-live-child-1", Stored: "completed: early", Final: "completed: early"},
				{ID: "rewind-live-child-2", Stored: awaitingEvent, Final: "completed: late"},
			},
		},
		{
			Name:          "completed-parent",
			Orchestration: callChild(activityCaller, perdure.ID("completed-child")),
			Scripts:       map[string]Script{"completed-parent": succeedsBefore},
			Verify:        verifyRecursivePurge,
			Expectations: []Expectation{
				{
					ID:     "completed-parent",
					Stored: "completed: completed-parent:old",
					Final:  "completed: completed-parent:old",
				},
				{
					ID:     "completed-child",
					Stored: "completed: completed-parent:old",
					Final:  "completed: completed-parent:old",
				},
			},
		},
	}
}

func rewindRun(id string) func(*Client) {
	return func(c *Client) { c.requireNoError(c.sdk.Rewind(c.ctx, id, "test")) }
}

// failBesideChildren starts two children, and returns an activity's failure without waiting for them.
func failBesideChildren(ctx *perdure.Context, id string) (string, error) {
	first := eventListener.Start(ctx, id, perdure.ID(id+"-child-1"))
	second := eventListener.Start(ctx, id, perdure.ID(id+"-child-2"))
	result, err := plainActivity.Call(ctx, id)
	if err != nil {
		return "", err
	}
	childResults, err := perdure.All(first, second)
	return result + " " + strings.Join(childResults, " "), err
}

// verifyRecursivePurge checks that the stored parent still identifies its fixed-id child.
func verifyRecursivePurge(c *Client) {
	deletedCount, err := c.sdk.Purge(c.ctx, "completed-parent", perdure.Recursive())
	c.requireNoError(err)
	if child := c.Describe("completed-child"); deletedCount != 2 || child != absent {
		c.t.Errorf(
			"recursive purge of completed-parent: deleted %d runs and the child is %q, expected 2 and %q",
			deletedCount,
			child,
			absent,
		)
	}
}
