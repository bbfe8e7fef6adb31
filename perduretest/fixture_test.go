package perduretest_test

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/perduretest"
)

type none = perdure.None

const day = 24 * time.Hour

var (
	Stock   = perdure.NewEntity[int]("Stock")
	Take    = perdure.NewOp[int, int](Stock, "take")
	Sales   = perdure.NewEntity[int]("Sales")
	Record  = perdure.NewOp[int, none](Sales, "record")
	Price   = perdure.NewActivity[string, int]("price")
	Approve = perdure.NewEvent[bool]("approve")
	Order   = perdure.NewOrchestration[string, int]("order")

	ErrSoldOut = perdure.NewError("SoldOut")
	ErrExpired = perdure.NewError("Expired")

	tea = Stock.Key("thé")
)

// newShopApp returns an app without handlers for Sales.
func newShopApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleActivity(app, Price, func(context.Context, string) (int, error) { return 5, nil })
	perdure.HandleOp(app, Take, func(left *int, n int) (int, error) {
		if *left -= n; *left < 0 {
			return 0, ErrSoldOut
		}
		return *left, nil
	})
	perdure.HandleOrchestration(app, Order, func(ctx *perdure.Context, item string) (int, error) {
		price, err := Price.Call(ctx, item)
		if err != nil {
			return 0, err
		}
		if ctx.Any(Approve.Next(ctx), ctx.After(30*day)) == 1 {
			return 0, ErrExpired
		}
		if _, err := Take.Call(ctx, Stock.Key(item), 1); err != nil {
			return 0, err
		}
		return price, Record.Signal(ctx, Sales.Key(item), price)
	})
	return app
}

// newShopAppWithOrder replaces the handler of Order.
func newShopAppWithOrder(order func(*perdure.Context, string) (int, error)) *perdure.App {
	changed := perdure.NewApp()
	perdure.HandleOrchestration(changed, Order, order)
	return newShopApp().With(changed)
}

func runApprovedOrder(env *perduretest.Env, id string) (int, error) {
	run := perduretest.Start(env, Order, tea.Key(), perdure.ID(id))
	perduretest.Raise(env, Approve, id, true)
	return perduretest.Wait(env, run)
}
