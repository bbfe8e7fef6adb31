package integration

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestIdempotencyKeyAppliesOnceAcrossRestart(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		key := perdure.IdempotencyKey("order-1")
		listener := h.StartMain(func(ctx *perdure.Context) (string, error) {
			return pauseForMessage(ctx) + pauseForMessage(ctx), nil
		})
		var ids []string
		for range 2 {
			ids = append(ids, h.StartRun(Echo, "hi", key).ID())
			h.Signal(AppendLine, journalKey, "once", key)
			h.Call(Deposit, alice, 5, key).AssertValue(h, 5)
			h.Call(Withdraw, bob, 1, key).AssertErrorIs(h, ErrFunds)
			h.Call(Deposit, bob, 1).Must(h)
			h.Must(perdure.Raise(h.Ctx, h.Client, MessageEvent, listener.ID(), "a", key))
			h.Fixture.Restart()
		}
		raiseMessage(h, listener.ID(), "b")

		testbed.AssertEqual(h, ids[0], ids[1])
		testbed.AssertEqual(h, readJournal(h), []string{"once"})
		testbed.AssertEqual(h, getBalances(h), [2]int{5, 2})
		h.WaitForResult(listener).AssertValue(h, "ab")
	})
}

func TestIdempotencyKeyIsScopedToNameAndTarget(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		key := perdure.IdempotencyKey("k")
		h.Call(Deposit, alice, 5, key).AssertValue(h, 5)
		h.Call(Deposit, bob, 7, key).AssertValue(h, 7)
		h.Call(Withdraw, alice, 1, key).AssertValue(h, 4)
		h.Call(Deposit, alice, 1, perdure.IdempotencyKey("")).AssertErrorIs(h, perdure.ErrInvalid, "empty")
	})
}

func TestIdempotencyKeyExpiresAfterOneDay(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.Deploy()
		key := perdure.IdempotencyKey("k")
		h.Call(Deposit, alice, 1, key).AssertValue(h, 1)
		testbed.AdvanceTime(day - time.Second)
		h.Call(Deposit, alice, 1, key).AssertValue(h, 1)
		testbed.AdvanceTime(day)
		h.Call(Deposit, alice, 1, key).AssertValue(h, 2)
	})
}

func TestCallSurvivesEngineRestartAndAppliesOnce(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		results := make(chan testbed.Result[int], 1)
		go func() { results <- h.Call(Deposit, alice, 5) }()
		testbed.WaitUntil(h, "the call is queued", func() bool {
			return len(listKeys(h, perdure.EntityFilter{Stateless: true})) == 1
		})
		h.Fixture.Restart()
		h.Deploy()
		(<-results).AssertValue(h, 5)
		h.Call(Deposit, alice, 0).AssertValue(h, 5)
	})
}

func TestExactlyOneConcurrentClientStartSucceeds(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var won, lost atomic.Int32
		var starters sync.WaitGroup
		for range 50 {
			starters.Go(func() {
				switch _, err := perdure.Start(h.Ctx, h.Client, AwaitMessage, perdure.None{}, perdure.ID("one")); {
				case err == nil:
					won.Add(1)
				case errors.Is(err, perdure.ErrExists):
					lost.Add(1)
				}
			})
		}
		starters.Wait()
		testbed.AssertEqual(h, [2]int32{won.Load(), lost.Load()}, [2]int32{1, 49})
	})
}

func TestStartReplacesRunOnlyWithReplaceOption(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		id := perdure.ID("one")
		h.WaitForResult(h.StartRun(Echo, "first", id)).AssertValue(h, "first")
		holder, err := perdure.Start(h.Ctx, h.Client, Echo, "second", id)
		testbed.AssertErrorIs(h, err, perdure.ErrExists)
		h.WaitForResult(holder).AssertValue(h, "first")

		h.StartRun(AwaitMessage, perdure.None{}, id, perdure.Replace())
		testbed.NewResult(perdure.Start(h.Ctx, h.Client, Echo, "third", id, perdure.Replace())).
			AssertErrorIs(h, perdure.ErrExists)
		h.WaitForResult(h.StartRun(Echo, "fourth", id, perdure.ReplaceLive())).AssertValue(h, "fourth")
	})
}
