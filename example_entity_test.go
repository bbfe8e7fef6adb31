package perdure_test

import (
	"errors"
	"fmt"

	"github.com/perdure-dev/perdure"
)

func ExampleHandleOp() {
	counters := perdure.NewEntity[int]("Counter")
	add := perdure.NewOp[int, int](counters, "add")

	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(count *int, n int) int {
		*count += n
		return *count
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	visits := counters.Key("visits")
	panicOnError(perdure.Signal(ctx, client, add, visits, 2))
	fmt.Println(perdure.Call(ctx, client, add, visits, 3))
	fmt.Println(perdure.Read(ctx, client, visits))
	// Output:
	// 5 <nil>
	// 5 true <nil>
}

func ExampleContext_Atomically() {
	transfer := perdure.NewOrchestration[int, perdure.None]("transfer")
	alice, bob := Accounts.Key("alice"), Accounts.Key("bob")

	app := newApp()
	perdure.HandleOrchestration(app, transfer, func(ctx *perdure.Context, amount int) (perdure.None, error) {
		return perdure.None{}, ctx.Atomically(func() error {
			if _, err := Deposit.Call(ctx, bob, amount); err != nil {
				return err
			}
			_, err := Withdraw.Call(ctx, alice, amount) // if this fails, the deposit is undone
			return err
		}, alice, bob)
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	must(perdure.Call(ctx, client, Deposit, alice, 100))
	for range 2 {
		_, err := must(perdure.Start(ctx, client, transfer, 70)).Wait(ctx)
		fmt.Println("short of funds:", errors.Is(err, ErrFunds))
	}
	for account, err := range perdure.List(ctx, client, Accounts, perdure.EntityFilter{}) {
		panicOnError(err)
		fmt.Println(account.Key, account.State.Balance)
	}
	// Output:
	// short of funds: false
	// short of funds: true
	// Account@alice 30
	// Account@bob 70
}

func ExampleIdempotencyKey() {
	ctx, client, stop := startEngine(newApp())
	defer stop()

	for range 2 {
		fmt.Println(perdure.Call(ctx, client, Deposit, Accounts.Key("alice"), 50, perdure.IdempotencyKey("payment-17")))
	}
	// Output:
	// 50 <nil>
	// 50 <nil>
}
