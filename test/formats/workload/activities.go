package workload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var (
	limitedActivity = perdure.NewActivity[string, string](
		"limited",
		perdure.Limit(perdure.NewRateLimit("one-per-hour", 1, Delay)),
	)
	// pausedActivity never exhausts its rate limit, which only a throttled invocation pauses.
	pausedActivity = perdure.NewActivity[string, string](
		"paused",
		perdure.Limit(perdure.NewRateLimit("paused", 100, Delay)),
	)
	poisonActivity = perdure.NewActivity[string, string]("poison")

	longTimeoutActivity  = perdure.NewActivity[string, string]("long-timeout", perdure.Timeout(1000*time.Hour))
	shortTimeoutActivity = perdure.NewActivity[string, string]("short-timeout", perdure.Timeout(500*time.Millisecond))
)

// listActivityScenarios covers each state of an activity task.
func listActivityScenarios() []Scenario {
	throttledOnce := Script{generating: []outcome{throttle}, finishing: []outcome{succeed}}
	return []Scenario{
		{
			Name:          "activity-queued",
			Orchestration: unservedActivity.Call,
			Scripts:       map[string]Script{"activity-queued": succeedsAfter},
			Expectations: []Expectation{
				{ID: "activity-queued", Stored: "running: activity unserved", Final: "completed: activity-queued:new"},
			},
		},
		{
			Name:          "activity-running",
			Orchestration: chainSteps(plainActivity.Call, plainActivity.Call),
			Scripts:       map[string]Script{"activity-running/1": succeedsBefore, "activity-running/2": runsAcross},
			Expectations: []Expectation{
				{
					ID:     "activity-running",
					Stored: "running: activity plain",
					Final:  "completed: activity-running/1:old activity-running/2:new",
				},
			},
		},
		{
			Name:          "rate-limited",
			Orchestration: chainSteps(limitedActivity.Call, limitedActivity.Call),
			Register:      func(w *Worker) { w.handleActivities(limitedActivity) },
			Scripts:       map[string]Script{"rate-limited/1": succeedsBefore, "rate-limited/2": succeedsAfter},
			Expectations: []Expectation{
				{
					ID:      "rate-limited",
					Stored:  "running: activity limited",
					Final:   "completed: rate-limited/1:old rate-limited/2:new",
					Delayed: true,
				},
			},
		},
		{
			Name:          "throttled",
			Orchestration: plainActivity.Call,
			Scripts:       map[string]Script{"throttled": throttledOnce},
			Expectations: []Expectation{
				{ID: "throttled", Stored: "running: activity plain", Final: "completed: throttled:new", Delayed: true},
			},
		},
		{
			// Only the stored pause of the rate limit delays the second run.
			Name:          "throttled-limit",
			Orchestration: pausedActivity.Call,
			Register:      func(w *Worker) { w.handleActivities(pausedActivity) },
			Scripts:       map[string]Script{"throttled-limit": throttledOnce, "throttled-limit-shared": succeedsAfter},
			Prepare: func(c *Client) {
				c.startRun(declareOrchestration("throttled-limit"), "throttled-limit-shared")
			},
			Expectations: []Expectation{
				{
					ID:      "throttled-limit",
					Stored:  "running: activity paused",
					Final:   "completed: throttled-limit:new",
					Delayed: true,
				},
				{
					ID:      "throttled-limit-shared",
					Stored:  "running: activity paused",
					Final:   "completed: throttled-limit-shared:new",
					Delayed: true,
				},
			},
		},
		{
			Name:          "parked",
			Orchestration: poisonActivity.Call,
			Register:      func(w *Worker) { w.handleActivities(poisonActivity) },
			Scripts:       map[string]Script{"parked": succeedsAfter},
			Enqueue:       parkActivity,
			Release:       func(c *Client) { c.requireNoError(c.sdk.RetryParked(c.ctx, "parked")) },
			Expectations: []Expectation{
				{ID: "parked", Stored: parkedDescription, Final: "completed: parked:new"},
			},
		},
		{
			Name:          "timeout-running",
			Orchestration: longTimeoutActivity.Call,
			Register:      func(w *Worker) { w.handleActivities(longTimeoutActivity) },
			Scripts:       map[string]Script{"timeout-running": runsAcross},
			Expectations: []Expectation{
				{
					ID:     "timeout-running",
					Stored: "running: activity long-timeout",
					Final:  "completed: timeout-running:new",
				},
			},
		},
		{
			Name:          "timeout-queued",
			Orchestration: shortTimeoutActivity.Call,
			Register: func(w *Worker) {
				if w.phase == Finishing {
					w.handleActivities(shortTimeoutActivity)
				}
			},
			Scripts: map[string]Script{"timeout-queued": {finishing: []outcome{block}}},
			Expectations: []Expectation{
				{ID: "timeout-queued", Stored: "running: activity short-timeout", Final: "failed: ActivityTimeout"},
			},
		},
	}
}

const parkedDescription = "running: activity poison parked"

// parkActivity disconnects each worker that receives the activity, until the engine parks the task.
func parkActivity(c *Client) {
	orchestration := declareOrchestration("parked")
	c.startRun(orchestration, "parked")
	isParked := func() bool { return c.Describe("parked") == parkedDescription }
	for !isParked() {
		var received atomic.Bool
		app := perdure.NewApp()
		perdure.HandleOrchestration(app, orchestration, poisonActivity.Call)
		perdure.HandleActivity(app, poisonActivity, func(ctx context.Context, _ string) (string, error) {
			received.Store(true)
			<-ctx.Done()
			return "", ctx.Err()
		})
		connection := c.connect()
		worker := testbed.StartWorker(c.t, connection, app)
		testbed.WaitUntil(
			c.t,
			"the poison task is received or parked",
			func() bool { return received.Load() || isParked() },
		)
		c.requireNoError(connection.Close())
		worker.Stop()
	}
}
