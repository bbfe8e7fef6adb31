package main

import (
	"errors"
	"fmt"

	"github.com/perdure-dev/perdure"
)

// The declarations bind each stored name to its types, for both callers and handlers.
var (
	Accounts = perdure.NewEntity[Account]("BankAccount")
	Open     = perdure.NewOp[int64, int64](Accounts, "open")
	Balance  = perdure.NewOp[perdure.None, int64](Accounts, "balance")
	Deposit  = perdure.NewOp[int64, int64](Accounts, "deposit")
	Withdraw = perdure.NewOp[int64, int64](Accounts, "withdraw")
	Transfer = perdure.NewOrchestration[Order, Receipt]("transfer")

	ErrFunds  = perdure.NewError("InsufficientFunds")
	ErrAmount = perdure.NewError("InvalidAmount")
)

func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, Open, (*Account).Open)
	perdure.HandleOp(app, Balance, func(a *Account) int64 { return a.Balance })
	perdure.HandleOp(app, Deposit, (*Account).Deposit)
	perdure.HandleOp(app, Withdraw, (*Account).Withdraw)
	perdure.HandleOrchestration(app, Transfer, runTransfer)
	return app
}

// Account is the state of one entity.
type Account struct {
	Balance int64 `json:"balance"`
}

// Open sets the balance and returns it.
func (a *Account) Open(balance int64) int64 {
	a.Balance = balance
	return a.Balance
}

// Deposit adds amount and returns the new balance. It returns ErrAmount if amount is not positive or overflows the
// balance.
func (a *Account) Deposit(amount int64) (int64, error) {
	if amount <= 0 || a.Balance+amount < a.Balance {
		return 0, fmt.Errorf("%w: cannot deposit %d", ErrAmount, amount)
	}
	a.Balance += amount
	return a.Balance, nil
}

// Withdraw subtracts amount and returns the new balance. It returns ErrAmount if amount is not positive, and ErrFunds
// if it exceeds the balance.
func (a *Account) Withdraw(amount int64) (int64, error) {
	switch {
	case amount <= 0:
		return 0, fmt.Errorf("%w: cannot withdraw %d", ErrAmount, amount)
	case amount > a.Balance:
		return 0, fmt.Errorf("%w: the balance is %d, the amount %d", ErrFunds, a.Balance, amount)
	}
	a.Balance -= amount
	return a.Balance, nil
}

// Order is the input of a transfer.
type Order struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Amount int64  `json:"amount"`
}

// Receipt is the output of a transfer, with the balances after it succeeded or was rejected.
type Receipt struct {
	Success     bool   `json:"success"`
	FromBalance int64  `json:"fromBalance"`
	ToBalance   int64  `json:"toBalance"`
	Message     string `json:"message"`
}

// Progress is a transfer's custom status: the balances that it read after locking both accounts.
type Progress struct {
	Locked      []string `json:"locked"`
	FromBalance int64    `json:"fromBalance"`
	ToBalance   int64    `json:"toBalance"`
}

// runTransfer moves the money in one transaction, so the withdrawal and the deposit commit or roll back together.
func runTransfer(ctx *perdure.Context, order Order) (Receipt, error) {
	if order.From == order.To {
		return Receipt{}, errors.New("a transfer needs two different accounts")
	}
	from := Accounts.Key(order.From)
	to := Accounts.Key(order.To)
	var before, after []int64
	err := ctx.Atomically(func() (err error) {
		before, err = perdure.All(Balance.Start(ctx, from, perdure.None{}), Balance.Start(ctx, to, perdure.None{}))
		if err != nil {
			return err
		}
		progress := Progress{Locked: []string{from.String(), to.String()}, FromBalance: before[0], ToBalance: before[1]}
		if err := ctx.SetStatus(progress); err != nil {
			return err
		}
		after, err = perdure.All(Withdraw.Start(ctx, from, order.Amount), Deposit.Start(ctx, to, order.Amount))
		return err
	}, from, to)

	switch {
	case errors.Is(err, ErrFunds):
		return Receipt{Success: false, FromBalance: before[0], ToBalance: before[1], Message: err.Error()}, nil
	case err != nil:
		return Receipt{}, err
	default:
		return Receipt{
			Success:     true,
			FromBalance: after[0],
			ToBalance:   after[1],
			Message:     fmt.Sprintf("Transferred %d from %s to %s", order.Amount, order.From, order.To),
		}, nil
	}
}
