package formats

import (
	"context"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Both hubs have the same ids. Each run's input is its hub's name.
var hubs = []string{"default", "north"}

// hubClient is a client of one hub that stops the test on any error.
type hubClient struct {
	t      *testing.T
	ctx    context.Context
	client *perdure.Client
}

func newHubClient(t *testing.T, client *perdure.Client) *hubClient {
	return &hubClient{t: t, ctx: t.Context(), client: client}
}

func (c *hubClient) startRun(name, id, input string, options ...perdure.StartOption) {
	c.t.Helper()
	_, err := perdure.Start(c.ctx, c.client, declareOrchestration(name), input, append(options, perdure.ID(id))...)
	testbed.Must(c.t, err)
}

func (c *hubClient) raiseEvent(id, value string) {
	c.t.Helper()
	testbed.Must(c.t, perdure.Raise(c.ctx, c.client, proceed, id, value))
}

func (c *hubClient) callAdd(account string, amount int, options ...perdure.CallOption) int {
	c.t.Helper()
	balance, err := perdure.Call(c.ctx, c.client, add, accounts.Key(account), amount, options...)
	testbed.Must(c.t, err)
	return balance
}

// sendWithKeys adds 1 and 10 to an account, and returns the second's result.
func (c *hubClient) sendWithKeys() int {
	c.t.Helper()
	testbed.Must(
		c.t,
		perdure.Signal(c.ctx, c.client, add, accounts.Key("keyed"), 1, perdure.IdempotencyKey("a signal")),
	)
	return c.callAdd("keyed", 10, perdure.IdempotencyKey("a call"))
}

func (c *hubClient) waitForEnd(id string) perdure.Instance {
	c.t.Helper()
	run, err := c.client.WaitEnded(c.ctx, id)
	testbed.Must(c.t, err)
	return run
}

func (c *hubClient) listWaits(id string) []perdure.Wait {
	c.t.Helper()
	waits, _, err := c.client.Waits(c.ctx, id)
	testbed.Must(c.t, err)
	return waits
}

func (c *hubClient) waitUntilBlocked(id string, kind perdure.WaitKind) {
	c.t.Helper()
	testbed.WaitUntil(c.t, id+" waits for its "+string(kind), func() bool {
		return slices.ContainsFunc(c.listWaits(id), func(w perdure.Wait) bool { return w.Kind == kind })
	})
}

func (c *hubClient) listParked() (ids []string) {
	c.t.Helper()
	for work, err := range c.client.Parked(c.ctx) {
		testbed.Must(c.t, err)
		ids = append(ids, work.ID)
	}
	return ids
}

func (c *hubClient) listStatuses() map[string]perdure.Status {
	c.t.Helper()
	statuses := map[string]perdure.Status{}
	for run, err := range c.client.Instances(c.ctx, perdure.InstanceFilter{}) {
		testbed.Must(c.t, err)
		statuses[run.ID] = run.Status
	}
	return statuses
}

func (c *hubClient) readBalances(keys ...string) (balances []int) {
	c.t.Helper()
	for _, key := range keys {
		balance, _, err := perdure.Read(c.ctx, c.client, accounts.Key(key))
		testbed.Must(c.t, err)
		balances = append(balances, balance)
	}
	return balances
}
