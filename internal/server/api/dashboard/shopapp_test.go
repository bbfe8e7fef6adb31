package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// The shop app provides the runs and entities that the tests display.

type order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

type account struct {
	Balance int64 `json:"balance"`
}

var (
	accounts = perdure.NewEntity[account]("Account")
	add      = perdure.NewOp[int64, int64](accounts, "add")

	reserveStock = perdure.NewActivity[order, string]("reserveStock")
	chargeCard   = perdure.NewActivity[string, string]("chargeCard")
	printLabel   = perdure.NewActivity[int, int]("printLabel")
	echo         = perdure.NewActivity[string, string]("echo")

	approved = perdure.NewEvent[string]("approved")

	checkout   = perdure.NewOrchestration[order, string]("checkout")
	ship       = perdure.NewOrchestration[string, string]("ship")
	renewal    = perdure.NewOrchestration[string, string]("renewal")
	audit      = perdure.NewOrchestration[string, string]("audit")
	labels     = perdure.NewOrchestration[int, int]("labels")
	bulkImport = perdure.NewOrchestration[int, int]("import")
)

func newShopApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(a *account, cents int64) int64 {
		a.Balance += cents
		return a.Balance
	})
	perdure.HandleActivity(app, reserveStock, func(context.Context, order) (string, error) { return "shelf 12", nil })
	perdure.HandleActivity(
		app,
		chargeCard,
		func(_ context.Context, message string) (string, error) { return "", errors.New(message) },
	)
	perdure.HandleActivity(app, echo, func(_ context.Context, text string) (string, error) { return text, nil })
	perdure.HandleOrchestration(app, checkout, runCheckout)
	perdure.HandleOrchestration(app, ship, echo.Call)
	perdure.HandleOrchestration(app, renewal, chargeCard.Call)
	perdure.HandleOrchestration(app, audit, func(ctx *perdure.Context, key string) (string, error) {
		unlock, err := ctx.Lock(accounts.Key(key))
		if err != nil {
			return "", err
		}
		defer unlock()
		return approved.Next(ctx).Get()
	})
	perdure.HandleOrchestration(app, labels, func(ctx *perdure.Context, count int) (int, error) {
		return fanOut(count, func(i int) perdure.Future[int] { return printLabel.Start(ctx, i) })
	})
	perdure.HandleOrchestration(app, bulkImport, func(ctx *perdure.Context, count int) (int, error) {
		return fanOut(count, func(i int) perdure.Future[string] { return echo.Start(ctx, fmt.Sprint("row-", i)) })
	})
	return app
}

func fanOut[T any](count int, startStep func(int) perdure.Future[T]) (int, error) {
	futures := make([]perdure.Future[T], count)
	for i := range futures {
		futures[i] = startStep(i)
	}
	_, err := perdure.All(futures...)
	return count, err
}

// runCheckout executes a step of every kind, and then waits for its approval.
func runCheckout(ctx *perdure.Context, o order) (string, error) {
	if _, err := reserveStock.Call(ctx, o); err != nil {
		return "", err
	}
	_, _ = chargeCard.Call(ctx, "the card has expired") // the account pays instead
	ctx.Sleep(time.Millisecond)
	from, to := accounts.Key(o.Customer), accounts.Key("shop")
	err := ctx.Atomically(func() error {
		_, err := perdure.All(add.Start(ctx, from, -o.Cents), add.Start(ctx, to, o.Cents))
		return err
	}, from, to)
	if err != nil {
		return "", err
	}
	if _, err := ship.Call(ctx, o.Customer, perdure.ID(ctx.InstanceID()+"-parcel")); err != nil {
		return "", err
	}
	approval := approved.Next(ctx)
	ctx.Any(approval, ctx.After(72*time.Hour))
	return approval.Get()
}

func (f *fixture) startWorker() *perdure.Worker {
	return testbed.StartWorker(f, f.client, newShopApp())
}

func startRun[I, O any](f *fixture, o perdure.Orchestration[I, O], id string, input I, options ...perdure.StartOption) {
	f.Helper()
	_, err := perdure.Start(f.Context(), f.client, o, input, append(options, perdure.ID(id))...)
	testbed.Must(f, err)
}

func executeRun[I, O any](f *fixture, o perdure.Orchestration[I, O], id string, input I) {
	f.Helper()
	startRun(f, o, id, input)
	_, err := f.client.WaitEnded(f.Context(), id)
	testbed.Must(f, err)
}

func (f *fixture) getRun(id string) perdure.Instance {
	f.Helper()
	run, _, err := f.client.Instance(f.Context(), id)
	testbed.Must(f, err)
	return run
}

// startParkedRun starts a run whose activity crashes every worker that receives it, until it is parked.
func (f *fixture) startParkedRun(id string) {
	f.Helper()
	startRun(f, labels, id, 1)
	ctx, stop := context.WithCancel(f.Context())
	crashed := make(chan struct{})
	go func() {
		defer close(crashed)
		filters := &protocol.WorkItemFilters{Activities: []*protocol.ActivityFilter{{Name: "printLabel"}}}
		for ctx.Err() == nil {
			worker := f.node.Open(protocol.DefaultHub)
			context.AfterFunc(ctx, worker.Close)
			subscribe := &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{WorkItemFilters: filters}}
			if worker.Send([]*protocol.Request{{Id: 1, Call: subscribe}}) == nil {
				_, _ = worker.Recv() // the worker disconnects after any reply
			}
			worker.Close()
		}
	}()
	defer func() {
		stop()
		<-crashed
	}()
	f.waitForText("/parked", id)
}
