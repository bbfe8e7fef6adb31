package integration

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestFailedOperationHasNoEffects(t *testing.T) {
	type inventory struct {
		Counts map[string]int
		Slots  []string
	}
	for _, expected := range []error{ErrInjected, perdure.ErrPanic} {
		t.Run(expected.Error(), func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				inventories := perdure.NewEntity[inventory]("shelf")
				put := perdure.NewOp[string, perdure.None](inventories, "put")
				corrupt := perdure.NewOp[perdure.None, perdure.None](inventories, "corrupt")
				perdure.HandleOp(h.App, put, func(s *inventory, item string) {
					if s.Counts == nil {
						s.Counts = map[string]int{}
					}
					s.Counts[item]++
					s.Slots = append(s.Slots, item)
				})
				perdure.HandleOp(h.App, corrupt,
					func(s *inventory, ctx *perdure.EntityContext, _ perdure.None) (perdure.None, error) {
						s.Counts["tea"], s.Slots[0] = 99, "corrupt"
						ctx.Delete()
						if _, err := announce(nil, ctx, "corrupted"); err != nil ||
							errors.Is(expected, perdure.ErrPanic) {
							panic("injected panic")
						}
						return perdure.None{}, ErrInjected
					})
				// The signals are queued before a worker connects, so one batch contains them all.
				key := inventories.Key("k")
				h.Signal(put, key, "tea")
				h.Signal(put, key, "tea")
				h.Signal(corrupt, key, perdure.None{})
				h.Signal(put, key, "jam")
				h.Deploy()

				h.Call(corrupt, key, perdure.None{}).AssertErrorIs(h, expected)
				testbed.AssertEqual(h, h.Inspect(key).State, inventory{
					Counts: map[string]int{"tea": 2, "jam": 1}, Slots: []string{"tea", "tea", "jam"},
				})
				testbed.AssertEqual(h, readJournal(h), nil)
				testbed.AssertEqual(h, h.GetInstance("corrupted").ID, "")
			})
		})
	}
}

func TestFailedFirstOperationCreatesNoEntity(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		h.Call(Withdraw, alice, 1).AssertErrorIs(h, ErrFunds)
		testbed.AssertEqual(h, h.EntityExists(alice), false)
	})
}

func TestDeletedEntityRestartsFromZeroState(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		h.Call(Deposit, alice, 5).AssertValue(h, 5)
		testbed.AssertEqual(h, h.EntityExists(alice), true)
		h.Call(Accounts.Delete(), alice, perdure.None{}).Must(h)
		testbed.AssertEqual(h, h.EntityExists(alice), false)
		h.Call(Deposit, alice, 1).AssertValue(h, 1)
	})
}

func TestEntityCanDeleteItself(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		tickets := perdure.NewEntity[int]("ticket")
		use := perdure.NewOp[perdure.None, int](tickets, "use")
		perdure.HandleOp(h.App, use, func(uses *int, ctx *perdure.EntityContext, _ perdure.None) (int, error) {
			if *uses++; *uses == 2 {
				ctx.Delete()
			}
			return *uses, nil
		})
		h.Deploy()
		for _, expected := range []int{1, 2, 1, 2} {
			h.Call(use, tickets.Key("k"), perdure.None{}).AssertValue(h, expected)
			testbed.AssertEqual(h, h.EntityExists(tickets.Key("k")), expected == 1)
		}
	})
}

func TestEntityNamesIgnoreCaseAndKeysDoNot(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		upperCase := perdure.NewEntity[Account]("ACCOUNT")
		testbed.AssertEqual(h, upperCase.Key("Alice").ID(), "@account@Alice")
		h.Call(Deposit, alice, 1).AssertValue(h, 1)
		h.Call(perdure.NewOp[int, int](upperCase, "DEPOSIT"), upperCase.Key("alice"), 1).AssertValue(h, 2)
		h.Call(Deposit, Accounts.Key("Alice"), 7).AssertValue(h, 7)
	})
}

func TestInvalidCallFailsWithoutBlockingEntity(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		foreign := perdure.NewEntity[Account]("account")
		h.Call(perdure.NewOp[int, int](foreign, "rob"), alice, 1).
			AssertErrorIs(h, perdure.ErrInvalid, `no operation "rob"`)
		h.Call(perdure.NewOp[string, int](foreign, "deposit"), alice, "ten").
			AssertErrorIs(h, perdure.ErrInvalid, "decoding the input")
		h.Call(Deposit, perdure.NewEntity[Account]("savings").Key("alice"), 1).
			AssertErrorIs(h, perdure.ErrInvalid, "belongs to")
		h.Call(Deposit, perdure.Key[Account]{}, 1).AssertErrorIs(h, perdure.ErrInvalid, "Entity.Key")
		h.Call(Deposit, alice, 1).AssertValue(h, 1)
	})
}

func TestUndecodableStateKeepsOperationsUntilRedeploy(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.Deploy()
		h.Call(Deposit, alice, 5).AssertValue(h, 5)
		h.App = perdure.NewApp()
		perdure.HandleEntity(h.App, perdure.NewEntity[[]int]("account"),
			func(*[]int, *perdure.EntityContext, json.RawMessage) (json.RawMessage, error) {
				return nil, nil
			})
		h.Deploy()
		h.Signal(Deposit, alice, 2)
		testbed.AdvanceTime(time.Minute)
		testbed.AssertContains(h, h.Logs.String(), "an entity has stalled", "decoding the entity's state")
		testbed.AssertEqual(h, h.Inspect(alice).Backlog, 1)

		h.App = newApp()
		h.Deploy()
		h.Call(Deposit, alice, 1).AssertValue(h, 8)
	})
}

func TestInterruptedOperationIsRedeliveredWithSameRequestID(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var ids testbed.Recorder[string]
		gate, counters := testbed.NewGate(), perdure.NewEntity[int]("counter")
		add := perdure.NewOp[perdure.None, int](counters, "add")
		perdure.HandleOp(h.App, add, func(n *int, ctx *perdure.EntityContext, _ perdure.None) (int, error) {
			if *n++; ids.Add(ctx.RequestID()) == 1 {
				return 0, gate.Wait(ctx.Context())
			}
			return *n, nil
		})
		h.Deploy()
		h.Signal(add, counters.Key("k"), perdure.None{})
		gate.WaitForEntry(h)
		h.Deploy()

		h.Call(add, counters.Key("k"), perdure.None{}).AssertValue(h, 2)
		seen := ids.GetAll()
		testbed.AssertEqual(h, []bool{seen[0] == seen[1], seen[1] == seen[2]}, []bool{true, false})
	})
}

func TestConcurrentCallsEachGetTheirOwnResult(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		results := make([]testbed.Result[int], 20)
		var callers sync.WaitGroup
		for i := range results {
			callers.Go(func() { results[i] = h.Call(Deposit, alice, 1) })
		}
		callers.Wait()
		slices.SortFunc(results, func(a, b testbed.Result[int]) int { return a.Value - b.Value })
		for i, r := range results {
			r.AssertValue(h, i+1)
		}
	})
}
