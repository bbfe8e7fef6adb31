package pebble_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const accountCount, initialBalance = 4, 100

type order struct{ From, To, Amount int }

var (
	accounts = perdure.NewEntity[int]("account")
	add      = perdure.NewOp[int, perdure.None](accounts, "add")
	// A ledger receives the numbers 1, 2, 3 and so on from one sender.
	ledgers     = perdure.NewEntity[[]int]("journal")
	appendEntry = perdure.NewOp[int, int](ledgers, "enter")
	notify      = perdure.NewActivity[perdure.None, perdure.None]("notify")
	transfer    = perdure.NewOrchestration[order, bool]("transfer")

	errFunds = perdure.NewError("Funds")
)

func getAccountKey(n int) perdure.Key[int] { return accounts.Key(fmt.Sprint(n)) }

// bankWorkload runs clients and a worker, and records every acknowledged result.
type bankWorkload struct {
	t        *testing.T
	ctx      context.Context
	client   *perdure.Client
	stopping atomic.Bool
	clients  sync.WaitGroup

	signals, calls atomic.Int64 // acknowledged

	mu       sync.Mutex
	started  map[string]order
	outcomes map[string]bool
	// unverified maps each run observed since the last verifyRecovery to whether its activity ran.
	unverified map[string]bool
}

func startBankWorkload(t *testing.T, host *simulatedHost, seed uint64) *bankWorkload {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	b := &bankWorkload{
		t:          t,
		ctx:        ctx,
		client:     connectClient(t, host),
		started:    map[string]order{},
		outcomes:   map[string]bool{},
		unverified: map[string]bool{},
	}
	testbed.StartWorker(t, b.client, b.newApp())
	t.Cleanup(func() { cancel(); b.clients.Wait() })
	for n := range accountCount {
		_, err := perdure.Call(ctx, b.client, add, getAccountKey(n), initialBalance)
		testbed.Must(t, err)
	}
	b.startClientLoop(func(n int) error {
		err := perdure.Signal(ctx, b.client, appendEntry, ledgers.Key("signals"), n)
		if err == nil {
			b.signals.Add(1)
		}
		return err
	})
	b.startClientLoop(func(n int) error {
		length, err := perdure.Call(ctx, b.client, appendEntry, ledgers.Key("calls"), n)
		if err == nil && length != n {
			return fmt.Errorf("call %d became entry %d", n, length)
		} else if err == nil {
			b.calls.Add(1)
		}
		return err
	})
	for clientIndex := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, clientIndex))
		b.startClientLoop(func(n int) error {
			pair := random.Perm(accountCount)
			return b.runTransfer(
				fmt.Sprint(clientIndex, "-", n),
				order{From: pair[0], To: pair[1], Amount: 1 + random.IntN(initialBalance)},
			)
		})
	}
	return b
}

func (b *bankWorkload) newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(balance *int, amount int) error {
		*balance += amount
		if *balance < 0 {
			return errFunds
		}
		return nil
	})
	perdure.HandleOp(app, appendEntry, func(journal *[]int, n int) int {
		*journal = append(*journal, n)
		return len(*journal)
	})
	perdure.HandleActivity(app, notify, func(ctx context.Context, none perdure.None) (perdure.None, error) {
		b.withLock(func() { b.unverified[perdure.CurrentActivity(ctx).InstanceID] = true })
		return none, nil
	})
	perdure.HandleOrchestration(app, transfer, func(ctx *perdure.Context, o order) (bool, error) {
		transactionErr := ctx.Atomically(func() error {
			// The deposit comes first, so that a failed withdrawal has something to roll back.
			if _, err := add.Call(ctx, getAccountKey(o.To), o.Amount); err != nil {
				return err
			}
			_, err := add.Call(ctx, getAccountKey(o.From), -o.Amount)
			return err
		}, getAccountKey(o.From), getAccountKey(o.To))
		_, err := notify.Call(ctx, perdure.None{})
		return transactionErr == nil, err
	})
	return app
}

func (b *bankWorkload) withLock(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *bankWorkload) startClientLoop(request func(n int) error) {
	b.clients.Go(func() {
		for n := 1; !b.stopping.Load(); n++ {
			if err := request(n); err != nil {
				b.t.Errorf("client request failed: %v", err)
				return
			}
		}
	})
}

func (b *bankWorkload) runTransfer(id string, o order) error {
	run, err := perdure.Start(b.ctx, b.client, transfer, o, perdure.ID(id))
	if err != nil {
		return err
	}
	b.withLock(func() {
		notified := b.unverified[id]
		b.started[id], b.unverified[id] = o, notified
	})
	moved, err := run.Wait(b.ctx)
	if err == nil {
		b.withLock(func() { b.outcomes[id] = moved })
	}
	return err
}

// waitForProgress returns when each kind of client has completed more requests.
func (b *bankWorkload) waitForProgress() {
	b.t.Helper()
	finished := func() (n int) {
		b.withLock(func() { n = len(b.outcomes) })
		return n
	}
	signals, calls, transfers := b.signals.Load(), b.calls.Load(), finished()
	testbed.WaitUntil(b.t, "clients are served", func() bool {
		return b.t.Failed() || b.signals.Load() > signals+1 && b.calls.Load() > calls+1 && finished() > transfers+4
	})
}

// verifyRecovery checks a recovered store before a client or worker can mask a lost write by retrying.
func (b *bankWorkload) verifyRecovery(c *perdure.Client) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, notified := range b.unverified {
		run, found, err := c.Instance(b.ctx, id)
		testbed.Must(b.t, err)
		if moved, ended := b.outcomes[id]; !found || ended && string(run.Output) != fmt.Sprint(moved) {
			b.t.Errorf("the acknowledged start or result of run %s is lost: %+v", id, run)
		}
		history, err := c.History(b.ctx, id)
		testbed.Must(b.t, err)
		if notified &&
			!slices.ContainsFunc(history, func(e perdure.HistoryEvent) bool { return e.Kind == "taskScheduled" }) {
			b.t.Errorf("the activity of run %s ran, but its scheduling is lost", id)
		}
	}
	clear(b.unverified)
	if acknowledged, unsyncedPercent := b.calls.Load(), b.countEntries(c, "calls"); unsyncedPercent < acknowledged {
		b.t.Errorf("%d calls were acknowledged, and %d are left", acknowledged, unsyncedPercent)
	}
	b.countEntries(c, "signals") // queued signals are counted in drainAndVerify
	total := 0
	for n := range accountCount {
		total += readState(b, c, getAccountKey(n))
	}
	if total != accountCount*initialBalance {
		b.t.Errorf("the accounts hold %d in all", total)
	}
}

// countEntries returns the length of a ledger, and asserts that each entry occurs once and in order.
func (b *bankWorkload) countEntries(c *perdure.Client, key string) int64 {
	b.t.Helper()
	journal := readState(b, c, ledgers.Key(key))
	for i, n := range journal {
		if n != i+1 {
			b.t.Fatalf("entry %d of the %s is %d", i+1, key, n)
		}
	}
	return int64(len(journal))
}

func readState[S any](b *bankWorkload, c *perdure.Client, key perdure.Key[S]) S {
	b.t.Helper()
	state, _, err := perdure.Read(b.ctx, c, key)
	testbed.Must(b.t, err)
	return state
}

// drainAndVerify waits for every request and run, and compares the store with the acknowledged results.
func (b *bankWorkload) drainAndVerify() {
	b.t.Helper()
	b.stopping.Store(true)
	b.clients.Wait()
	_, err := perdure.Call(
		b.ctx,
		b.client,
		appendEntry,
		ledgers.Key("signals"),
		int(b.signals.Add(1)),
	) // queued behind the signals
	testbed.Must(b.t, err)
	b.verifyRecovery(b.client)
	if signals, calls := b.countEntries(
		b.client,
		"signals",
	), b.countEntries(
		b.client,
		"calls",
	); signals != b.signals.Load() ||
		calls != b.calls.Load() {
		b.t.Errorf("%d of %d signals and %d of %d calls were applied", signals, b.signals.Load(), calls, b.calls.Load())
	}
	expected, runs := slices.Repeat([]int{initialBalance}, accountCount), 0
	for run, err := range b.client.Instances(b.ctx, perdure.InstanceFilter{}) {
		testbed.Must(b.t, err)
		runs++
		if run.Status != perdure.Completed {
			b.t.Errorf("run %s is %s", run.ID, run.Status)
		}
		if o := b.started[run.ID]; b.outcomes[run.ID] {
			expected[o.From] -= o.Amount
			expected[o.To] += o.Amount
		}
	}
	if runs != len(b.started) {
		b.t.Errorf("%d of %d runs are left", runs, len(b.started))
	}
	for n := range accountCount {
		if actual := readState(b, b.client, getAccountKey(n)); actual != expected[n] {
			b.t.Errorf("account %d holds %d, but its transfers add up to %d", n, actual, expected[n])
		}
	}
	b.t.Logf("%d transfers, %d signals and %d calls", runs, b.signals.Load(), b.calls.Load())
}
