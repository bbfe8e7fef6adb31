package workload

import (
	"strconv"

	"github.com/perdure-dev/perdure"
)

// listEntityScenarios covers entity calls, queued signals and scheduled signals.
func listEntityScenarios() []Scenario {
	return []Scenario{
		{
			Name:          "call-running",
			Orchestration: callScripted(scriptedDeposit),
			Scripts:       map[string]Script{"call-running": runsAcross},
			Prepare: func(c *Client) {
				c.signalDeposit("call-running", entry{Label: "queued", Amount: 10})
			},
			Expectations: []Expectation{
				{
					ID:     "call-running",
					Stored: "running: entity @account@call-running",
					Final:  "completed: call-running:new",
				},
				{ID: "@account@call-running", Stored: "0 [] backlog=2", Final: "11 [call-running:new queued]"},
			},
		},
		{
			Name: "call-queued",
			Orchestration: func(ctx *perdure.Context, key string) (string, error) {
				if err := unservedDeposit.Signal(
					ctx,
					unservedAccounts.Key(key),
					entry{Label: "signal", Amount: 1},
				); err != nil {
					return "", err
				}
				return formatBalance(
					unservedDeposit.Call(ctx, unservedAccounts.Key(key), entry{Label: "call", Amount: 10}),
				)
			},
			Expectations: []Expectation{
				{ID: "call-queued", Stored: "running: entity @unserved@call-queued", Final: "completed: 11"},
				{ID: "@unserved@call-queued", Stored: "0 [] backlog=2", Final: "11 [signal call]"},
			},
		},
		{
			// A client, an orchestration and an entity each schedule one signal.
			Name: "signals",
			Orchestration: func(ctx *perdure.Context, key string) (string, error) {
				if err := deposit.Signal(
					ctx,
					accounts.Key("signals-from-run"),
					entry{Label: "run", Amount: 2},
					perdure.Delay(Delay),
				); err != nil {
					return "", err
				}
				return formatBalance(depositAndSend.Call(ctx, accounts.Key(key), entry{Label: "entity", Amount: 3}))
			},
			Scripts: map[string]Script{"signals-launched": succeedsBefore},
			Prepare: func(c *Client) {
				c.callDeposit("signals-from-client", entry{Label: "opening", Amount: 100})
				c.signalDeposit("signals-from-client", entry{Label: "client", Amount: 1}, perdure.Delay(Delay))
			},
			Expectations: []Expectation{
				{ID: "signals", Stored: "completed: 3", Final: "completed: 3"},
				{
					ID:     "signals-launched",
					Stored: "completed: signals-launched:old",
					Final:  "completed: signals-launched:old",
				},
				{ID: "@account@signals-signaled", Stored: "3 [entity]", Final: "3 [entity]"},
				{ID: "@account@signals-scheduled", Stored: absent, Final: "3 [entity]", Delayed: true},
				{ID: "@account@signals-from-run", Stored: absent, Final: "2 [run]", Delayed: true},
				{
					ID:      "@account@signals-from-client",
					Stored:  "100 [opening]",
					Final:   "101 [opening client]",
					Delayed: true,
				},
			},
		},
	}
}

// callScripted returns a step that calls operation on the account whose key is the step's input.
func callScripted(operation perdure.Op[account, string, string]) orchestrationFunc {
	return func(ctx *perdure.Context, input string) (string, error) {
		return operation.Call(ctx, accounts.Key(input), input)
	}
}

func formatBalance(balance int, err error) (string, error) {
	return strconv.Itoa(balance), err
}
