package integration

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestSignalsFromOneSenderKeepOrder(t *testing.T) {
	lines := generateNames("", 50)
	sendAll := func(from perdure.Sender) (err error) {
		for _, line := range lines {
			err = errors.Join(err, AppendLine.Signal(from, journalKey, line))
		}
		return err
	}
	for sender, send := range map[string]func(*testbed.Harness){
		"client": func(h *testbed.Harness) {
			h.Deploy()
			for _, line := range lines {
				h.Signal(AppendLine, journalKey, line)
			}
		},
		"orchestration": func(h *testbed.Harness) {
			h.RunMain(func(ctx *perdure.Context) (perdure.None, error) { return perdure.None{}, sendAll(ctx) }).Must(h)
		},
		"entity": func(h *testbed.Harness) {
			op := perdure.NewOp[perdure.None, perdure.None](perdure.NewEntity[int]("sender"), "send")
			perdure.HandleOp(h.App, op, func(_ *int, ctx *perdure.EntityContext, _ perdure.None) (perdure.None, error) {
				return perdure.None{}, sendAll(ctx)
			})
			h.Deploy()
			h.Call(op, op.Entity().Key("k"), perdure.None{}).Must(h)
		},
	} {
		t.Run(sender, func(t *testing.T) {
			forEachTransport(t, func(h *testbed.Harness) {
				send(h)
				testbed.AssertEqual(h, readJournal(h), lines)
			})
		})
	}
}

func TestScheduledSignalsArriveOnTimeAcrossARestart(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		remind := perdure.NewOp[perdure.None, perdure.None](perdure.NewEntity[int]("reminder"), "set")
		perdure.HandleOp(h.App, remind, func(_ *int, ctx *perdure.EntityContext, _ perdure.None) (perdure.None, error) {
			return perdure.None{}, AppendLine.Signal(ctx, journalKey, "entity", perdure.Delay(day))
		})
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, AppendLine.Signal(ctx, journalKey, "run", perdure.At(ctx.Now().Add(2*day)))
		}).Must(h)
		h.Signal(remind, remind.Entity().Key("k"), perdure.None{})
		h.Signal(AppendLine, journalKey, "client", perdure.Delay(3*day))
		h.Signal(AppendLine, journalKey, "overdue", perdure.At(time.Now().Add(-day)))
		synctest.Wait()
		h.Fixture.Restart()

		expected := []string{"overdue"}
		for _, next := range []string{"entity", "run", "client"} {
			testbed.AdvanceTime(day - time.Second)
			testbed.AssertEqual(h, readJournal(h), expected)
			testbed.AdvanceTime(time.Second)
			expected = append(expected, next)
			testbed.AssertEqual(h, readJournal(h), expected)
		}
	})
}

func TestEntitySendsSignalsAndLaunchesRuns(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		h.Call(Announce, alice, "news").Must(h)
		testbed.AssertEqual(h, readJournal(h), []string{"news"})
		raiseMessage(h, "news", "heard")
		h.WaitForResult(AwaitMessage.Run(h.Client, "news")).AssertValue(h, "heard")
	})
}

func TestStartsAndLaunchesCanBeDelayed(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		clock := h.RegisterOrchestration("clock",
			func(ctx *perdure.Context, _ perdure.None) (time.Time, error) { return ctx.Now(), nil })
		plan := perdure.NewOp[perdure.None, string](perdure.NewEntity[int]("planner"), "plan")
		perdure.HandleOp(h.App, plan, func(_ *int, ctx *perdure.EntityContext, _ perdure.None) (string, error) {
			return clock.Launch(ctx, perdure.None{}, perdure.Delay(2*day))
		})
		h.Deploy()
		now := time.Now().UTC()
		started := h.StartRun(clock, perdure.None{}, perdure.Delay(day))
		launched := clock.Run(h.Client, h.Call(plan, plan.Entity().Key("k"), perdure.None{}).Must(h))
		h.WaitForResult(started).AssertValue(h, now.Add(day))
		h.WaitForResult(launched).AssertValue(h, now.Add(2*day))
	})
}
