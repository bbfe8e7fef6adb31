package workload

import (
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// undecodableAccount encodes like an account. Once rejectsDecoding is true, it cannot be decoded, which stalls its
// entity.
type undecodableAccount struct{ account }

// rejectsDecoding is false during the first operation, because the SDK stores only a state that it can decode.
var rejectsDecoding atomic.Bool

// UnmarshalJSON implements json.Unmarshaler.
func (a *undecodableAccount) UnmarshalJSON(data []byte) error {
	if rejectsDecoding.Load() {
		return errors.New("unsupported state version")
	}
	return json.Unmarshal(data, &a.account)
}

var (
	stalledOrchestration = declareOrchestration("stalled-run")
	stalledAccounts      = perdure.NewEntity[account]("stalled")
	stalledDeposit       = perdure.NewOp[entry, int](stalledAccounts, "deposit")
)

// listStallScenarios covers a run and an entity whose code is broken in the phase Generating.
// Neither stall is a panic, whose stack trace would put the generator's file paths into the sample.
func listStallScenarios() []Scenario {
	correctCode := chainSteps(callChild(eventListener, perdure.ID("stalled-run-child")), plainActivity.Call)
	return []Scenario{
		{
			Name: "stalled-run",
			Register: func(w *Worker) {
				if w.phase == Generating {
					w.handleOrchestration(stalledOrchestration, awaitTimer) // a replay mismatch at step 1
				} else {
					w.handleOrchestration(stalledOrchestration, correctCode)
				}
			},
			Scripts: map[string]Script{"stalled-run/2": succeedsAfter},
			Enqueue: func(c *Client) {
				app := perdure.NewApp()
				perdure.HandleOrchestration(app, stalledOrchestration, correctCode)
				worker := testbed.StartWorker(c.t, c.sdk, app)
				defer worker.Stop()
				c.startRun(stalledOrchestration, "stalled-run")
				c.WaitForDescription("stalled-run", "running: child stalled-run-child")
			},
			Prepare: raiseProceed("stalled-run-child"),
			Expectations: []Expectation{
				{
					ID:     "stalled-run",
					Stored: "running: turn stalled-run stalled",
					Final:  "completed: go stalled-run/2:new",
				},
			},
		},
		{
			Name:          "stalled-entity",
			Orchestration: callStalledEntity,
			Register:      registerStalledEntity,
			Expectations: []Expectation{
				{
					ID:     "stalled-entity",
					Stored: "running: entity @stalled@stalled-entity stalled",
					Final:  "completed: 1111",
				},
				{
					ID:     "@stalled@stalled-entity",
					Stored: "1 [opening] backlog=3",
					Final:  "1111 [opening first second call]",
				},
			},
		},
	}
}

func registerStalledEntity(w *Worker) {
	if w.phase == Finishing {
		perdure.HandleOp(w.App, stalledDeposit, (*account).applyDeposit)
		return
	}
	rejectsDecoding.Store(false)
	entity := perdure.NewEntity[undecodableAccount](stalledAccounts.Name())
	perdure.HandleOp(
		w.App,
		perdure.NewOp[entry, int](entity, stalledDeposit.Name()),
		(*undecodableAccount).applyDeposit,
	)
}

// callStalledEntity creates the state with its first call, which has nothing to decode. The later operations stay queued.
func callStalledEntity(ctx *perdure.Context, id string) (string, error) {
	key := stalledAccounts.Key(id)
	if _, err := stalledDeposit.Call(ctx, key, entry{Label: "opening", Amount: 1}); err != nil {
		return "", err
	}
	rejectsDecoding.Store(true)
	for _, e := range []entry{{Label: "first", Amount: 10}, {Label: "second", Amount: 100}} {
		if err := stalledDeposit.Signal(ctx, key, e); err != nil {
			return "", err
		}
	}
	return formatBalance(stalledDeposit.Call(ctx, key, entry{Label: "call", Amount: 1000}))
}
