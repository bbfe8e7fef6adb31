package integration

import (
	"errors"
	"maps"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// endCause ends a run that is paused in a critical section.
type endCause struct {
	message        string // raised on the run if externalAction is nil
	externalAction func(h *testbed.Harness, id string)
}

var endCauses = map[string]endCause{
	"failure":         {message: "fail"},
	"continue-as-new": {message: "again"},
	"terminate": {externalAction: func(h *testbed.Harness, id string) {
		h.Must(h.Client.Terminate(h.Ctx, id, ""))
	}},
	"replacement": {externalAction: func(h *testbed.Harness, id string) {
		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID(id), perdure.ReplaceLive())
	}},
}

func (e endCause) trigger(h *testbed.Harness, id string) {
	if e.externalAction != nil {
		e.externalAction(h, id)
	} else {
		raiseMessage(h, id, e.message)
	}
}

var holder = perdure.NewOrchestration[bool, perdure.None]("holder")

// startHolder starts a run of criticalSection, which must call waitForCommand. It returns once the run has paused
// there.
func startHolder(
	h *testbed.Harness, criticalSection func(ctx *perdure.Context, waitForCommand func() error) error,
) perdure.Run[perdure.None] {
	h.Helper()
	perdure.HandleOrchestration(h.App, holder, func(ctx *perdure.Context, continued bool) (perdure.None, error) {
		if continued {
			pauseForMessage(ctx)
			return perdure.None{}, nil
		}
		return perdure.None{}, criticalSection(ctx, func() error {
			switch pauseForMessage(ctx) {
			case "fail":
				return ErrInjected
			case "again":
				return ignoreValue(holder.ContinueAsNew(ctx, true))
			default:
				return nil
			}
		})
	})
	h.Deploy()
	run := h.StartRun(holder, false)
	waitUntilPaused(h, run.ID())
	return run
}

func lockBoth(ctx *perdure.Context, waitForCommand func() error) error {
	if _, err := ctx.Lock(bob, alice, bob); err != nil {
		return err
	}
	if _, err := Deposit.Call(ctx, alice, 10); err != nil {
		return err
	}
	return waitForCommand()
}

func TestLockIsReleasedWithoutRollbackWhenHolderEnds(t *testing.T) {
	causes := maps.Clone(endCauses)
	causes["return"] = endCause{message: "return"}
	for name, e := range causes {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				run := startHolder(h, lockBoth)
				h.Signal(Deposit, alice, 1)
				held := h.Inspect(alice)
				testbed.AssertEqual(h, []any{held.State.Balance, held.Backlog, held.LockedBy}, []any{10, 1, run.ID()})

				e.trigger(h, run.ID())
				h.Call(Deposit, alice, 0).AssertValue(h, 11)
				h.Call(Deposit, bob, 0).AssertValue(h, 0)
			})
		})
	}
}

func TestTerminateReleasesPartiallyAcquiredLockSet(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		firstKey := Accounts.Key("aaron")
		second := h.RegisterOrchestration("second", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
			return perdure.None{}, ignoreValue(ctx.Lock(firstKey, bob))
		})
		h.Signal(Deposit, firstKey, 1)
		startHolder(h, lockBoth)
		run := h.StartRun(second, perdure.None{})
		synctest.Wait()
		testbed.AssertEqual(h, h.Inspect(firstKey).LockedBy, run.ID())
		h.Must(h.Client.Terminate(h.Ctx, run.ID(), ""))
		h.Call(Deposit, firstKey, 1).AssertValue(h, 2)
	})
}

func TestLockSurvivesTimeAndRestartsUntilUnlock(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.Signal(Deposit, alice, 1)
		run := h.StartMain(func(ctx *perdure.Context) (string, error) {
			unlock, err := ctx.Lock(alice)
			pauseForMessage(ctx)
			unlock()
			unlock()
			return pauseForMessage(ctx), err
		})
		testbed.AdvanceTime(100 * day)
		h.Fixture.Restart()
		testbed.AssertEqual(h, h.Inspect(alice).LockedBy, run.ID())
		raiseMessage(h, run.ID(), "unlock")
		h.Call(Deposit, alice, 1).AssertValue(h, 2)
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Status, perdure.Running)
	})
}

func TestDeadlockProneCallsInCriticalSectionAreRejected(t *testing.T) {
	for expected, step := range map[string]func(*perdure.Context) error{
		"already holds a lock": func(ctx *perdure.Context) error { return ignoreValue(ctx.Lock(bob)) },
		"not among the locked entities": func(ctx *perdure.Context) error {
			return ignoreValue(Deposit.Call(ctx, bob, 1))
		},
		"called, not signalled": func(ctx *perdure.Context) error { return Deposit.Signal(ctx, alice, 1) },
	} {
		simulateOneYear(t, func(h *testbed.Harness) {
			h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
				return perdure.None{}, errors.Join(ignoreValue(ctx.Lock(alice)), step(ctx))
			}).AssertErrorIs(h, perdure.ErrInvalid, expected)
		})
	}
}
