package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// transferPlan is one random transfer. Its steps are a withdrawal, an announcement and a deposit.
type transferPlan struct {
	From, To, Amount int
	// FailAfter is the number of steps after which the transaction fails. Above 3 it never fails.
	FailAfter int
	Delay     time.Duration
}

func getAccountKey(n int) perdure.Key[Account] { return Accounts.Key(strconv.Itoa(n)) }

func runPlannedTransfer(ctx *perdure.Context, p transferPlan) (perdure.None, error) {
	from, to := getAccountKey(p.From), getAccountKey(p.To)
	steps := []func() error{
		func() error { return ignoreValue(Withdraw.Call(ctx, from, p.Amount)) },
		func() error { return ignoreValue(Announce.Call(ctx, from, "receipt "+ctx.InstanceID())) },
		func() error {
			Deposit.Start(ctx, to, p.Amount)
			return nil
		}, // left in flight
	}
	return perdure.None{}, ctx.Atomically(func() error {
		for i, step := range steps {
			ctx.Sleep(p.Delay)
			if err := step(); err != nil {
				return err
			}
			if p.FailAfter == i+1 {
				return ErrInjected
			}
		}
		return nil
	}, from, to)
}

// checkTransfersUnderFaults derives the plans and the faults from seed. The scheduler decides how they interleave.
func checkTransfersUnderFaults(h *testbed.Harness, seed uint64, betweenStarts func(*rand.Rand)) {
	const accounts, initialBalance, transfers = 4, 100, 30
	random := rand.New(rand.NewPCG(seed, 0))
	transfer := h.RegisterOrchestration("transfer", runPlannedTransfer)
	h.Deploy()
	expected := make([]int, accounts)
	for n := range expected {
		expected[n] = h.Call(Deposit, getAccountKey(n), initialBalance).Must(h)
	}

	ids, plans := generateNames("t", transfers), map[string]transferPlan{}
	for i, id := range ids {
		plans[id] = transferPlan{
			From:      random.IntN(accounts),
			To:        random.IntN(accounts),
			Amount:    1 + random.IntN(60),
			FailAfter: 1 + random.IntN(10),
			Delay:     time.Duration(random.IntN(3)) * time.Millisecond,
		}
		h.StartRun(transfer, plans[id], perdure.ID(id))
		betweenStarts(random)
		switch random.IntN(12) {
		case 0, 1, 2:
			h.Must(h.Client.Terminate(h.Ctx, ids[max(0, i-random.IntN(3))], ""))
		case 3:
			h.Fixture.Restart()
		case 4:
			h.Deploy(perdure.MaxKept(random.IntN(3)))
		}
	}

	for _, id := range ids {
		testbed.NewResult(h.Client.WaitEnded(h.Ctx, id)).Must(h)
	}
	receipts, committed := readJournal(h), 0
	for _, id := range ids {
		// A run that was terminated just after its commit has moved the money, and must have its receipt.
		status, announced := h.GetInstance(id).Status, slices.Contains(receipts, "receipt "+id)
		if status != perdure.Terminated && announced != (status == perdure.Completed) {
			h.Fatalf("run %s: status=%s contradicts receipt_exists=%v", id, status, announced)
		}
		testbed.AssertEqual(h, h.GetInstance("receipt "+id).ID != "", announced)
		if p := plans[id]; announced {
			expected[p.From] -= p.Amount
			expected[p.To] += p.Amount
			committed++
		}
	}
	testbed.AssertEqual(h, len(receipts), committed)
	for n := range expected {
		info := h.Inspect(getAccountKey(n))
		testbed.AssertEqual(h, []any{n, info.State.Balance, info.LockedBy, info.Backlog}, []any{n, expected[n], "", 0})
	}
	if committed == 0 || committed == transfers {
		h.Fatalf("%d of %d transfers committed, expected both commits and aborts", committed, transfers)
	}
}

func TestTransfersUnderRandomFaultsConserveMoneyAndLeakNoSignal(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				checkTransfersUnderFaults(h, seed, func(r *rand.Rand) {
					time.Sleep(time.Duration(r.IntN(6)) * time.Millisecond)
				})
			})
		})
	}
	forEachTransport(t, func(h *testbed.Harness) { checkTransfersUnderFaults(h, 10, func(*rand.Rand) {}) })
}
