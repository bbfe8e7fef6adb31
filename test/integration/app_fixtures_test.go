package integration

import (
	"context"
	"errors"
	"fmt"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type Account struct {
	Balance int `json:"balance"`
}

// Journal shows which signals arrived, and in what order.
type Journal struct{ Lines []string }

var (
	Accounts = perdure.NewEntity[Account]("Account")
	Deposit  = perdure.NewOp[int, int](Accounts, "deposit")
	Withdraw = perdure.NewOp[int, int](Accounts, "withdraw")
	// Announce appends its input to the journal, and launches AwaitMessage with the input as the id.
	Announce = perdure.NewOp[string, perdure.None](Accounts, "announce")
	ErrFunds = perdure.NewError("InsufficientFunds")

	Journals   = perdure.NewEntity[Journal]("Journal")
	AppendLine = perdure.NewOp[string, perdure.None](Journals, "note")
	Lines      = perdure.NewOp[perdure.None, []string](Journals, "lines")

	Double       = perdure.NewActivity[int, int]("double")
	MessageEvent = perdure.NewEvent[string]("word")
	// Echo returns its input, and fails if that is "fail".
	Echo = perdure.NewOrchestration[string, string]("echo")
	// AwaitMessage returns the payload of the first MessageEvent.
	AwaitMessage = perdure.NewOrchestration[perdure.None, string]("listen")

	ErrInjected = perdure.NewError("Injected")

	alice, bob = Accounts.Key("alice"), Accounts.Key("bob")
	journalKey = Journals.Key("diary")
)

func (a *Account) Deposit(amount int) int {
	a.Balance += amount
	return a.Balance
}

func (a *Account) Withdraw(amount int) (int, error) {
	if amount > a.Balance {
		return 0, ErrFunds
	}
	a.Balance -= amount
	return a.Balance, nil
}

func announce(_ *Account, ctx *perdure.EntityContext, text string) (perdure.None, error) {
	_, err := AwaitMessage.Launch(ctx, perdure.None{}, perdure.ID(text))
	return perdure.None{}, errors.Join(err, AppendLine.Signal(ctx, journalKey, text))
}

func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, Deposit, (*Account).Deposit)
	perdure.HandleOp(app, Withdraw, (*Account).Withdraw)
	perdure.HandleOp(app, Announce, announce)
	perdure.HandleOp(app, AppendLine, func(j *Journal, line string) { j.Lines = append(j.Lines, line) })
	perdure.HandleOp(app, Lines, func(j *Journal) []string { return j.Lines })
	perdure.HandleActivity(app, Double, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	perdure.HandleOrchestration(app, AwaitMessage, func(ctx *perdure.Context, _ perdure.None) (string, error) {
		return pauseForMessage(ctx), nil
	})
	perdure.HandleOrchestration(app, Echo, func(_ *perdure.Context, text string) (string, error) {
		if text == "fail" {
			return "", ErrInjected
		}
		return text, nil
	})
	return app
}

// pauseForMessage sets the custom status "paused", and returns the payload of the next MessageEvent.
func pauseForMessage(ctx *perdure.Context) string {
	_ = ctx.SetStatus("paused")
	message, _ := MessageEvent.Next(ctx).Get()
	_ = ctx.SetStatus(nil)
	return message
}

// readJournal returns the journal's lines after the signals that are already queued have run.
func readJournal(h *testbed.Harness) []string {
	h.Helper()
	return h.Call(Lines, journalKey, perdure.None{}).Must(h)
}

func getBalances(h *testbed.Harness) [2]int {
	h.Helper()
	return [2]int{h.Inspect(alice).State.Balance, h.Inspect(bob).State.Balance}
}

func generateNames(prefix string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf("%s%04d", prefix, i)
	}
	return texts
}

func raiseMessage(h *testbed.Harness, id, message string) {
	h.Helper()
	h.Must(perdure.Raise(h.Ctx, h.Client, MessageEvent, id, message))
}

// waitUntilPaused returns once the run id has reached pauseForMessage.
func waitUntilPaused(h *testbed.Harness, id string) {
	h.Helper()
	testbed.WaitUntil(h, "the run has paused", func() bool {
		return string(h.GetInstance(id).CustomStatus) == `"paused"`
	})
}
