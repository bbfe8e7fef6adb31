package workload

import (
	"context"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Client is an SDK client that fails its test on any error.
type Client struct {
	t       *testing.T
	ctx     context.Context
	sdk     *perdure.Client
	connect func() *perdure.Client
}

// NewClient returns a client of the engine that connect reaches. Each call of connect must open a new connection.
func NewClient(t *testing.T, connect func() *perdure.Client) *Client {
	return &Client{t: t, ctx: t.Context(), sdk: connect(), connect: connect}
}

// StartWorker runs worker until the test ends.
func (c *Client) StartWorker(worker *Worker) {
	testbed.StartWorker(c.t, c.sdk, worker.App)
}

// Enqueue runs the scenario's Enqueue function, or starts the run of its Orchestration.
func (c *Client) Enqueue(scenario Scenario) {
	switch {
	case scenario.Enqueue != nil:
		scenario.Enqueue(c)
	case scenario.Orchestration != nil:
		c.startRun(declareOrchestration(scenario.Name), scenario.Name)
	}
}

// ListLiveRuns returns the ids of the runs that have not finished, including those with generated ids.
func (c *Client) ListLiveRuns() []string {
	var ids []string
	filter := perdure.InstanceFilter{Statuses: []perdure.Status{perdure.Pending, perdure.Running, perdure.Suspended}}
	for run, err := range c.sdk.Instances(c.ctx, filter) {
		c.requireNoError(err)
		ids = append(ids, run.ID)
	}
	return ids
}

func (c *Client) requireNoError(err error) {
	c.t.Helper()
	testbed.Must(c.t, err)
}

// startRun starts a run whose input is its id.
func (c *Client) startRun(
	orchestration perdure.Orchestration[string, string],
	id string,
	options ...perdure.StartOption,
) {
	c.t.Helper()
	_, err := perdure.Start(c.ctx, c.sdk, orchestration, id, append(options, perdure.ID(id))...)
	c.requireNoError(err)
}

func (c *Client) raiseEvent(id, value string, options ...perdure.RaiseOption) {
	c.t.Helper()
	c.requireNoError(perdure.Raise(c.ctx, c.sdk, proceed, id, value, options...))
}

func (c *Client) signalDeposit(key string, e entry, options ...perdure.SignalOption) {
	c.t.Helper()
	c.requireNoError(perdure.Signal(c.ctx, c.sdk, deposit, accounts.Key(key), e, options...))
}

func (c *Client) callDeposit(key string, e entry, options ...perdure.CallOption) (balance int) {
	c.t.Helper()
	balance, err := perdure.Call(c.ctx, c.sdk, deposit, accounts.Key(key), e, options...)
	c.requireNoError(err)
	return balance
}

// raiseProceed returns a scenario step that raises the event with the value "go" on each of ids.
func raiseProceed(ids ...string) func(*Client) {
	return func(c *Client) {
		for _, id := range ids {
			c.raiseEvent(id, "go")
		}
	}
}
