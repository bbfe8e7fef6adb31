package workload

import (
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure"
)

// account is the state of every entity. Entries shows the order of its deposits, and any duplicate.
type account struct {
	Balance int      `json:"balance"`
	Entries []string `json:"entries"`
}

type entry struct {
	Label  string `json:"label"`
	Amount int    `json:"amount"`
}

func (a *account) applyDeposit(e entry) int {
	a.Balance += e.Amount
	a.Entries = append(a.Entries, e.Label)
	return a.Balance
}

// The declarations that several scenarios use. Those named "unserved" have no handler in the phase Generating.
var (
	plainActivity    = perdure.NewActivity[string, string]("plain")
	unservedActivity = perdure.NewActivity[string, string]("unserved")

	activityCaller   = declareOrchestration("call-activity")
	eventListener    = declareOrchestration("await-event")
	unservedListener = declareOrchestration("unserved")

	proceed = perdure.NewEvent[string]("proceed")

	accounts = perdure.NewEntity[account]("account")
	deposit  = perdure.NewOp[entry, int](accounts, "deposit")
	// depositAndSend also sends a signal, a scheduled signal and a start, to ids derived from the entity's key.
	depositAndSend = perdure.NewOp[entry, int](accounts, "depositAndSend")
	// scriptedDeposit runs the script of its input, and deposits 1 with the result as the label.
	scriptedDeposit = perdure.NewOp[string, string](accounts, "scriptedDeposit")

	unservedAccounts = perdure.NewEntity[account]("unserved")
	unservedDeposit  = perdure.NewOp[entry, int](unservedAccounts, "deposit")
)

func declareOrchestration(name string, options ...perdure.Option) perdure.Orchestration[string, string] {
	return perdure.NewOrchestration[string, string](name, options...)
}

func (w *Worker) registerShared() {
	w.handleActivities(plainActivity)
	w.handleOrchestration(activityCaller, plainActivity.Call)
	w.handleOrchestration(eventListener, awaitEvent)
	perdure.HandleOp(w.App, deposit, (*account).applyDeposit)
	perdure.HandleOp(w.App, depositAndSend, applyDepositAndSend)
	perdure.HandleOp(w.App, scriptedDeposit, w.applyScriptedDeposit)
	w.registerRetried()
	if w.phase == Finishing {
		w.handleActivities(unservedActivity)
		w.handleOrchestration(unservedListener, awaitEvent)
		perdure.HandleOp(w.App, unservedDeposit, (*account).applyDeposit)
	}
}

func applyDepositAndSend(a *account, ctx *perdure.EntityContext, e entry) (int, error) {
	if err := deposit.Signal(ctx, accounts.Key(ctx.Key()+"-signaled"), e); err != nil {
		return 0, err
	}
	if err := deposit.Signal(ctx, accounts.Key(ctx.Key()+"-scheduled"), e, perdure.Delay(Delay)); err != nil {
		return 0, err
	}
	runID := ctx.Key() + "-launched"
	_, err := activityCaller.Launch(ctx, runID, perdure.ID(runID))
	return a.applyDeposit(e), err
}

func (w *Worker) applyScriptedDeposit(a *account, ctx *perdure.EntityContext, input string) (string, error) {
	result, err := w.runScript(ctx.Context(), input)
	a.applyDeposit(entry{Label: result, Amount: 1}) // rolled back if err is not nil
	return result, err
}

func awaitEvent(ctx *perdure.Context, _ string) (string, error) {
	return proceed.Next(ctx).Get()
}

// chainSteps runs steps in order, and joins their results with spaces.
// The input of a step is the run's input, a slash, and the step's number from 1.
func chainSteps(steps ...orchestrationFunc) orchestrationFunc {
	return func(ctx *perdure.Context, input string) (string, error) {
		var results []string
		for index, step := range steps {
			result, err := step(ctx, input+"/"+strconv.Itoa(index+1))
			if err != nil {
				return "", err
			}
			results = append(results, result)
		}
		return strings.Join(results, " "), nil
	}
}

// callChild returns a step that calls child with options.
func callChild(child perdure.Orchestration[string, string], options ...perdure.ChildOption) orchestrationFunc {
	return func(ctx *perdure.Context, input string) (string, error) {
		return child.Call(ctx, input, options...)
	}
}
