package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	accountCount      = 4
	transferLoopCount = 8
)

type order struct {
	From, To, Amount int
	// Atomic selects Atomically instead of Lock. Abort makes the transfer fail after both writes.
	Atomic, Abort bool
}

// sequenceState counts numbers that must arrive in the order 1, 2, 3 and so on.
type sequenceState struct{ Count, OutOfOrder int }

var (
	accounts     = perdure.NewEntity[int]("Account")
	getBalance   = perdure.NewOp[perdure.None, int](accounts, "get")
	setBalance   = perdure.NewOp[int, perdure.None](accounts, "set")
	sequences    = perdure.NewEntity[sequenceState]("Tally")
	recordNumber = perdure.NewOp[int, perdure.None](sequences, "note")
	transfer     = perdure.NewOrchestration[order, perdure.None]("transfer")
	errAbort     = perdure.NewError("Abort")
)

func getAccountKey(i int) perdure.Key[int] { return accounts.Key(strconv.Itoa(i)) }

// moveFunds reads and then writes, so that any gap in the locking loses money.
func moveFunds(ctx *perdure.Context, o order) error {
	from, to := getAccountKey(o.From), getAccountKey(o.To)
	balances, err := perdure.All(getBalance.Start(ctx, from, perdure.None{}), getBalance.Start(ctx, to, perdure.None{}))
	if err != nil {
		return err
	}
	debit := setBalance.Start(ctx, from, balances[0]-o.Amount)
	credit := setBalance.Start(ctx, to, balances[1]+o.Amount)
	if _, err = perdure.All(debit, credit); err == nil && o.Abort {
		return errAbort
	}
	return err
}

func runTransfer(ctx *perdure.Context, o order) (none perdure.None, err error) {
	if o.Atomic {
		return none, ctx.Atomically(func() error { return moveFunds(ctx, o) }, getAccountKey(o.From), getAccountKey(o.To))
	}
	unlock, err := ctx.Lock(getAccountKey(o.From), getAccountKey(o.To))
	if err != nil {
		return none, err
	}
	defer unlock()
	return none, moveFunds(ctx, o)
}

func newBankApp() *perdure.App {
	app := newBaseApp()
	perdure.HandleOp(app, getBalance, func(balance *int) int { return *balance })
	perdure.HandleOp(app, setBalance, func(balance *int, to int) { *balance = to })
	perdure.HandleOp(app, recordNumber, func(t *sequenceState, number int) {
		if t.Count++; number != t.Count {
			t.OutOfOrder++
		}
	})
	perdure.HandleOrchestration(app, transfer, runTransfer)
	return app
}

// loadGenerator sends transfers, signals and calls to a server, and records those that the server acknowledged.
type loadGenerator struct {
	client   *perdure.Client
	loops    sync.WaitGroup
	stopping atomic.Bool

	balances                  [accountCount]atomic.Int64
	transfers, signals, calls atomic.Int64
}

func startLoad(t *testing.T, client *perdure.Client) *loadGenerator {
	l := &loadGenerator{client: client}
	t.Cleanup(l.loops.Wait)
	for seed := range uint64(transferLoopCount) {
		random := rand.New(rand.NewPCG(1, seed))
		l.startLoop(t, func(ctx context.Context) error { return l.runRandomTransfer(ctx, random) })
	}
	l.startLoop(t, func(ctx context.Context) error {
		return perdure.Signal(ctx, client, recordNumber, sequences.Key("signals"), int(l.signals.Add(1)))
	})
	l.startLoop(t, func(ctx context.Context) error {
		actual, err := perdure.Call(ctx, client, add, counter, 1)
		if expected := int(l.calls.Add(1)); err == nil && actual != expected {
			return fmt.Errorf("call %d returned %d", expected, actual)
		}
		return err
	})
	return l
}

func (l *loadGenerator) startLoop(t *testing.T, step func(context.Context) error) {
	l.loops.Go(func() {
		for !l.stopping.Load() {
			if err := step(t.Context()); err != nil {
				t.Error(err)
				l.stopping.Store(true)
			}
		}
	})
}

func (l *loadGenerator) stopLoops() {
	l.stopping.Store(true)
	l.loops.Wait()
}

// waitForTransfers returns once target transfers are acknowledged, or a loop has failed.
func (l *loadGenerator) waitForTransfers(t *testing.T, target int64) {
	t.Helper()
	testbed.WaitUntil(t, fmt.Sprintf("%d transfers are acknowledged", target), func() bool {
		return l.transfers.Load() >= target || l.stopping.Load()
	})
}

func (l *loadGenerator) runRandomTransfer(ctx context.Context, random *rand.Rand) error {
	from, kind := random.IntN(accountCount), random.IntN(5)
	o := order{
		From:   from,
		To:     (from + 1 + random.IntN(accountCount-1)) % accountCount,
		Amount: 1 + random.IntN(1000),
		Atomic: kind >= 2,
		Abort:  kind == 4,
	}
	run, err := perdure.Start(ctx, l.client, transfer, o)
	if err != nil {
		return err
	}
	switch _, err = run.Wait(ctx); {
	case err == nil && !o.Abort:
		l.balances[o.From].Add(int64(-o.Amount))
		l.balances[o.To].Add(int64(o.Amount))
	case !o.Abort || !errors.Is(err, errAbort):
		return fmt.Errorf("%+v ended with: %w", o, err)
	}
	l.transfers.Add(1)
	return nil
}

func (l *loadGenerator) verifyState(t *testing.T) {
	ctx := t.Context()
	for i := range accountCount {
		actual, _, err := perdure.Inspect(ctx, l.client, getAccountKey(i))
		expected := int(l.balances[i].Load())
		if err != nil || actual.State != expected || actual.LockedBy != "" || actual.Backlog != 0 {
			t.Errorf("account %d is %+v (%v), expected it idle with %d", i, actual, err, expected)
		}
	}

	var runs int64
	for run, err := range l.client.Instances(ctx, perdure.InstanceFilter{}) {
		testbed.Must(t, err)
		if run.Ended.IsZero() {
			t.Errorf("a run has not finished: %+v", run)
		}
		if run.Name == transfer.Name() {
			runs++
		}
	}
	if runs != l.transfers.Load() {
		t.Errorf("the server has %d transfers, expected %d", runs, l.transfers.Load())
	}

	if actual, _, err := perdure.Read(ctx, l.client, counter); err != nil || actual != int(l.calls.Load()) {
		t.Errorf("%d calls applied (%v), expected %d", actual, err, l.calls.Load())
	}
	var signals perdure.EntityInfo[sequenceState]
	testbed.WaitUntil(t, "the queued signals have run", func() bool {
		var err error
		signals, _, err = perdure.Inspect(ctx, l.client, sequences.Key("signals"))
		return err == nil && signals.Backlog == 0
	})
	if expected := (sequenceState{Count: int(l.signals.Load())}); signals.State != expected {
		t.Errorf("the signals left %+v, expected %+v", signals.State, expected)
	}
}
