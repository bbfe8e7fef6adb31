package fuzz_test

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startCanary starts a valid run that locks an entity and waits for an event. The returned function raises the
// event and checks the run's result.
func (c *rawClient) startCanary(hub, id, entity string) (finish func()) {
	var (
		counters = perdure.NewEntity[int](entity)
		add      = perdure.NewOp[int, int](counters, "add")
		double   = perdure.NewActivity[int, int]("double")
		proceed  = perdure.NewEvent[int]("f")
		canary   = perdure.NewOrchestration[int, int]("canary")
		app      = perdure.NewApp()
	)
	perdure.HandleOp(app, add, func(sum *int, n int) int {
		*sum += n
		return *sum
	})
	perdure.HandleActivity(app, double, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	perdure.HandleOrchestration(app, canary, func(ctx *perdure.Context, n int) (sum int, err error) {
		err = ctx.Atomically(func() error {
			add.Start(ctx, counters.Key(id), n)
			more, _ := proceed.Next(ctx).Get()
			more, _ = double.Call(ctx, more)
			sum, err = add.Call(ctx, counters.Key(id), more)
			return err
		}, counters.Key(id))
		return sum, err
	})
	connect := func() (*perdure.Client, *perdure.Worker) {
		client, err := perdure.Embed(c.fixture, perdure.Hub(hub), perdure.Logger(testbed.NewLogger(c)))
		testbed.Must(c, err)
		c.Cleanup(func() { _ = client.Close() })
		return client, testbed.StartWorker(c, client, app)
	}
	client, worker := connect()
	_, err := perdure.Start(c.Context(), client, canary, 100, perdure.ID(id))
	testbed.Must(c, err)
	testbed.WaitUntil(c, "the canary waits for its event", func() bool {
		waits, _, err := client.Waits(c.Context(), id)
		return err == nil && len(waits) == 1 && waits[0].Name == "f"
	})
	worker.Stop()
	testbed.Must(c, client.Close())

	return func() {
		c.Helper()
		ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
		defer cancel()
		client, worker := connect()
		testbed.Must(c, perdure.Raise(ctx, client, proceed, id, 10))
		result, err := canary.Run(client, id).Wait(ctx)
		testbed.Must(c, err)
		sum, err := perdure.Call(ctx, client, add, counters.Key(id), 1)
		if testbed.Must(c, err); result != 120 || sum != 121 {
			c.Errorf("the canary in the hub %s returned %d and counted %d, expected 120 and 121", hub, result, sum)
		}
		worker.Stop()
		testbed.Must(c, client.Close())
	}
}
