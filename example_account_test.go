package perdure_test

import "github.com/perdure-dev/perdure"

type Account struct{ Balance int }

var (
	Accounts = perdure.NewEntity[Account]("Account")
	Deposit  = perdure.NewOp[int, int](Accounts, "deposit")
	Withdraw = perdure.NewOp[int, int](Accounts, "withdraw")

	ErrFunds = perdure.NewError("InsufficientFunds")
)

func (a *Account) Deposit(amount int) int {
	a.Balance += amount
	return a.Balance
}

func (a *Account) Withdraw(amount int) (int, error) {
	if amount > a.Balance {
		return 0, ErrFunds
	}
	return a.Deposit(-amount), nil
}

func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, Deposit, (*Account).Deposit)
	perdure.HandleOp(app, Withdraw, (*Account).Withdraw)
	return app
}
