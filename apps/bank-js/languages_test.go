package bankjs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type (
	account struct {
		Balance int64 `json:"balance"`
	}
	order struct {
		From   string `json:"from"`
		To     string `json:"to"`
		Amount int64  `json:"amount"`
	}
	receipt struct {
		Success                bool
		FromBalance, ToBalance int64
	}
)

var (
	accounts       = perdure.NewEntity[account]("BankAccount")
	open           = perdure.NewOp[int64, int64](accounts, "open")
	balance        = perdure.NewOp[perdure.None, int64](accounts, "balance")
	deposit        = perdure.NewOp[int64, int64](accounts, "deposit")
	withdraw       = perdure.NewOp[int64, int64](accounts, "withdraw")
	lockedTransfer = perdure.NewOrchestration[order, receipt]("lockedTransfer")
	goTransfer     = perdure.NewOrchestration[order, receipt]("goTransfer")

	errFunds  = perdure.NewError("InsufficientFunds")
	errAmount = perdure.NewError("InvalidAmount")
)

// startMixedLanguageBank starts a JavaScript worker for jsRole, which is "entities" or "orchestrations", and a Go
// worker for app. Alice's balance is 1000 and Bob's 500.
func startMixedLanguageBank(
	t *testing.T,
	jsRole string,
	app *perdure.App,
	options ...perdure.ClientOption,
) *perdure.Client {
	t.Helper()
	t.Parallel()
	server := testbed.StartServer(t)
	testbed.Start(t, newNodeCommand(t, "testdata/worker.ts", server.GRPC, jsRole))
	client := testbed.Dial(t, server.GRPC, options...)
	testbed.StartWorker(t, client, app)
	for key, amount := range map[string]int64{"alice": 1000, "bob": 500} {
		_, err := perdure.Call(t.Context(), client, open, accounts.Key(key), amount)
		testbed.Must(t, err)
	}
	return client
}

// newEntityApp returns Go entities that reject every deposit into the account "closed".
func newEntityApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, open, func(a *account, amount int64) int64 { a.Balance = amount; return a.Balance })
	perdure.HandleOp(app, balance, func(a *account) int64 { return a.Balance })
	perdure.HandleOp(app, withdraw, func(a *account, amount int64) int64 { a.Balance -= amount; return a.Balance })
	perdure.HandleOp(app, deposit, func(a *account, ctx *perdure.EntityContext, amount int64) (int64, error) {
		if ctx.Key() == "closed" {
			return 0, fmt.Errorf("%w: the account is closed", errAmount)
		}
		a.Balance += amount
		return a.Balance, nil
	})
	return app
}

// newOrchestrationApp returns a transfer that deposits first, so that a rejected withdrawal needs a rollback.
func newOrchestrationApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOrchestration(app, goTransfer, func(ctx *perdure.Context, o order) (r receipt, err error) {
		from := accounts.Key(o.From)
		to := accounts.Key(o.To)
		err = ctx.Atomically(func() (err error) {
			if r.ToBalance, err = deposit.Call(ctx, to, o.Amount); err != nil {
				return err
			}
			r.FromBalance, err = withdraw.Call(ctx, from, o.Amount)
			return err
		}, from, to)
		r.Success = err == nil
		return r, err
	})
	return app
}

func executeTransfer(
	t *testing.T,
	client *perdure.Client,
	transfer perdure.Orchestration[order, receipt],
	o order,
) (receipt, error) {
	t.Helper()
	run, err := perdure.Start(t.Context(), client, transfer, o)
	testbed.Must(t, err)
	return run.Wait(t.Context())
}

// assertBalances calls the entities, so it also checks that they are unlocked.
func assertBalances(t *testing.T, client *perdure.Client, alice, bob int64) {
	t.Helper()
	for key, expected := range map[string]int64{"alice": alice, "bob": bob} {
		actual, err := perdure.Call(t.Context(), client, balance, accounts.Key(key), perdure.None{})
		if actual != expected || err != nil {
			t.Errorf("%s has %d (%v), expected %d", key, actual, err, expected)
		}
	}
}

func TestJavaScriptOrchestrationsLockGoEntities(t *testing.T) {
	client := startMixedLanguageBank(t, "orchestrations", newEntityApp())
	var runs []perdure.Run[receipt]
	for range 10 {
		for _, o := range []order{{From: "alice", To: "bob", Amount: 30}, {From: "bob", To: "alice", Amount: 10}} {
			run, err := perdure.Start(t.Context(), client, lockedTransfer, o)
			testbed.Must(t, err)
			runs = append(runs, run)
		}
	}
	for _, run := range runs {
		if r, err := run.Wait(t.Context()); err != nil || !r.Success || r.FromBalance+r.ToBalance != 1500 {
			t.Errorf("got %+v, %v; expected a success that saw all of the money", r, err)
		}
	}
	assertBalances(t, client, 800, 700)
}

func TestJavaScriptTransferRejectsOverdraftAndCompensatesGoError(t *testing.T) {
	client := startMixedLanguageBank(t, "orchestrations", newEntityApp())
	r, err := executeTransfer(t, client, lockedTransfer, order{From: "alice", To: "bob", Amount: 1001})
	if err != nil || r != (receipt{Success: false, FromBalance: 1000, ToBalance: 500}) {
		t.Errorf("an overdraft returned %+v, %v", r, err)
	}
	_, err = executeTransfer(t, client, lockedTransfer, order{From: "alice", To: "closed", Amount: 100})
	if err == nil || !strings.Contains(err.Error(), "the account is closed") {
		t.Errorf("got %v, expected the Go entity's message", err)
	}
	assertBalances(t, client, 1000, 500)
}

func TestGoTransactionCommitsOnJavaScriptEntities(t *testing.T) {
	client := startMixedLanguageBank(t, "entities", newOrchestrationApp())
	r, err := executeTransfer(t, client, goTransfer, order{From: "alice", To: "bob", Amount: 250})
	if err != nil || r != (receipt{Success: true, FromBalance: 750, ToBalance: 750}) {
		t.Errorf("got %+v, %v", r, err)
	}
	assertBalances(t, client, 750, 750)
}

func TestGoTransactionAbortsOnJavaScriptEntities(t *testing.T) {
	client := startMixedLanguageBank(t, "entities", newOrchestrationApp())
	_, err := executeTransfer(t, client, goTransfer, order{From: "alice", To: "bob", Amount: 1001})
	testbed.AssertErrorIs(t, err, errFunds)
	assertBalances(t, client, 1000, 500)
}

func TestGoClientMatchesJavaScriptEntityErrors(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]perdure.ClientOption{"stream": nil, "durabletask": {perdure.StandardProtocol()}} {
		t.Run(name, func(t *testing.T) {
			client := startMixedLanguageBank(t, "entities", newOrchestrationApp(), options...)
			alice := accounts.Key("alice")
			if remaining, err := perdure.Call(t.Context(), client, withdraw, alice, 1); remaining != 999 || err != nil {
				t.Errorf("got %d, %v; expected 999", remaining, err)
			}
			_, err := perdure.Call(t.Context(), client, withdraw, alice, 1000)
			if !errors.Is(err, errFunds) || errors.Is(err, errAmount) {
				t.Errorf("got %v, expected InsufficientFunds alone", err)
			}
			_, err = perdure.Call(t.Context(), client, deposit, alice, -1)
			testbed.AssertErrorIs(t, err, errAmount)
		})
	}
}
