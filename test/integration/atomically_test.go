package integration

import (
	"context"
	"errors"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// transferTen moves 10 from Alice to Bob in a transaction, has Bob announce it, and calls waitForCommand before
// the commit.
func transferTen(ctx *perdure.Context, waitForCommand func() error) error {
	return ctx.Atomically(func() error {
		if _, err := perdure.All(Withdraw.Start(ctx, alice, 10), Deposit.Start(ctx, bob, 10)); err != nil {
			return err
		}
		if _, err := Announce.Call(ctx, bob, "moved"); err != nil {
			return err
		}
		return waitForCommand()
	}, alice, bob)
}

func assertNoTransfer(h *testbed.Harness) {
	h.Helper()
	testbed.AssertEqual(h, h.Inspect(alice).State.Balance, 100)
	testbed.AssertEqual(h, h.EntityExists(bob), false)
	testbed.AssertEqual(h, readJournal(h), nil)
	testbed.AssertEqual(h, h.GetInstance("moved").ID, "")
}

func TestTransactionIsInvisibleUntilCommit(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Signal(Deposit, alice, 100)
		run := startHolder(h, transferTen)
		assertNoTransfer(h)
		h.Fixture.Restart()
		assertNoTransfer(h)
		testbed.AssertEqual(h, testbed.Collect(h, perdure.List(h.Ctx, h.Client, Accounts, perdure.EntityFilter{}),
			func(e perdure.EntityInfo[Account]) int { return e.State.Balance }), []int{100})

		raiseMessage(h, run.ID(), "commit")
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, getBalances(h), [2]int{90, 10})
		testbed.AssertEqual(h, readJournal(h), []string{"moved"})
		testbed.AssertEqual(h, h.GetInstance("moved").Name, "listen")
	})
}

func TestTransactionAbortsWhenHolderEndsWithoutCommit(t *testing.T) {
	for name, e := range endCauses {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				h.Signal(Deposit, alice, 100)
				run := startHolder(h, transferTen)
				e.trigger(h, run.ID())
				h.Call(Deposit, alice, 0).AssertValue(h, 100)
				h.Call(Withdraw, bob, 1).AssertErrorIs(h, ErrFunds)
				assertNoTransfer(h)
			})
		})
	}
}

func TestEntitiesShowOutcomeWhenAtomicallyReturns(t *testing.T) {
	for message, expected := range map[string][2]int{"commit": {90, 10}, "fail": {100, 0}} {
		t.Run(message, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				readResult := h.RegisterActivity("readBalances", func(context.Context, perdure.None) ([2]int, error) {
					return getBalances(h), nil
				})
				h.Signal(Deposit, alice, 100)
				h.RunMain(func(ctx *perdure.Context) ([2]int, error) {
					_ = transferTen(ctx, func() error { return ignoreValue(Echo.Call(ctx, message)) })
					return readResult.Call(ctx, perdure.None{})
				}).AssertValue(h, expected)
			})
		})
	}
}

func TestUnobservedCallFailureAbortsTransaction(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		overdraw := h.RegisterOrchestration("overdraw",
			func(ctx *perdure.Context, readResult bool) (perdure.None, error) {
				return perdure.None{}, ctx.Atomically(func() error {
					Deposit.Start(ctx, bob, 10)
					if withdrawal := Withdraw.Start(ctx, alice, 10); readResult {
						_, _ = withdrawal.Get()
					}
					return nil
				}, alice, bob)
			})
		h.Deploy()
		h.WaitForResult(h.StartRun(overdraw, false)).AssertErrorIs(h, ErrFunds)
		testbed.AssertEqual(h, getBalances(h), [2]int{0, 0})
		h.WaitForResult(h.StartRun(overdraw, true)).Must(h)
		testbed.AssertEqual(h, getBalances(h), [2]int{0, 10})
	})
}

func TestAbortRestoresDeletedEntityAndKeepsRunEffects(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Signal(Deposit, alice, 100)
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, ctx.Atomically(func() error {
				return errors.Join(
					ignoreValue(Accounts.Delete().Call(ctx, alice,
						perdure.None{})), AppendLine.Signal(ctx, journalKey, "own"),
					ignoreValue(Echo.Call(ctx, "hi", perdure.ID("child"))), ErrInjected)
			}, alice)
		}).AssertErrorIs(h, ErrInjected)
		testbed.AssertEqual(h, getBalances(h), [2]int{100, 0})
		testbed.AssertEqual(h, readJournal(h), []string{"own"})
		testbed.AssertEqual(h, h.GetInstance("child").Status, perdure.Completed)
	})
}

func TestAbortDiscardsInFlightCallsAndLockKeepsThem(t *testing.T) {
	for name, expected := range map[string]int{"transaction": 0, "lock": 2} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				gate, counters := testbed.NewGate(), perdure.NewEntity[int]("counter")
				add := perdure.NewOp[perdure.None, perdure.None](counters, "add")
				get := perdure.NewOp[perdure.None, int](counters, "get")
				perdure.HandleOp(h.App, get, func(n *int) int { return *n })
				perdure.HandleOp(h.App, add,
					func(n *int, ctx *perdure.EntityContext, _ perdure.None) (perdure.None, error) {
						*n++
						return perdure.None{}, errors.Join(AppendLine.Signal(ctx, journalKey, "added"),
							gate.Wait(ctx.Context()))
					})
				key := counters.Key("k")
				run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
					var running perdure.Future[perdure.None]
					body := func() error {
						running = add.Start(ctx, key, perdure.None{})
						pauseForMessage(ctx)
						add.Start(ctx, key, perdure.None{})
						return ErrInjected
					}
					if name == "lock" {
						return perdure.None{}, errors.Join(ignoreValue(ctx.Lock(key)), body())
					}
					_ = ctx.Atomically(body, key)
					return running.Get()
				})
				gate.WaitForEntry(h)
				raiseMessage(h, run.ID(), "give up")
				h.WaitForResult(run).AssertErrorIs(h, map[string]error{
					"transaction": perdure.ErrAborted, "lock": ErrInjected,
				}[name])
				gate.Open()
				h.Call(get, key, perdure.None{}).AssertValue(h, expected)
				testbed.AssertEqual(h, len(readJournal(h)), expected)
			})
		})
	}
}

func TestPanicKeepsTransactionOpenUntilRedeploy(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Signal(Deposit, alice, 100)
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, transferTen(ctx, func() error { panic("oops") })
		})
		h.WaitForStall(run.ID())
		assertNoTransfer(h)

		h.App = newApp()
		h.RegisterOrchestration("main", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
			return perdure.None{}, transferTen(ctx, func() error { return nil })
		})
		h.Deploy()
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, getBalances(h), [2]int{90, 10})
	})
}

func TestRewindIntoEndedCriticalSectionIsRejected(t *testing.T) {
	for name, criticalSection := range map[string]func(*perdure.Context, func() error) error{
		"transaction": transferTen, "lock": lockBoth,
	} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				broken := h.RegisterActivity("broken", func(context.Context, perdure.None) (perdure.None, error) {
					return perdure.None{}, ErrInjected
				})
				h.Signal(Deposit, alice, 100)
				run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
					return perdure.None{}, criticalSection(ctx, func() error {
						return ignoreValue(broken.Call(ctx, perdure.None{}))
					})
				})
				h.WaitForResult(run).AssertErrorIs(h, ErrInjected)
				testbed.AssertErrorIs(h, h.Client.Rewind(h.Ctx, run.ID(), ""), perdure.ErrWrongStatus)
			})
		})
	}
}
