package perduretest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

func TestSeedStateCallAndSignals(t *testing.T) {
	perduretest.Run(t, newShopApp(), func(env *perduretest.Env) {
		perduretest.Seed(env, tea, 1)
		price, err := runApprovedOrder(env, "first")
		testbed.AssertEqual(env, []any{price, err, perduretest.State(env, tea)}, []any{5, nil, 0})
		testbed.AssertEqual(env, perduretest.Signals(env, Record, "first"), []perduretest.Signal[int]{{
			Key:   "thé",
			Input: 5,
		}})
		testbed.AssertEqual(env, perduretest.Signals(env, Take, "first"), nil)

		_, err = runApprovedOrder(env, "second")
		testbed.AssertEqual(env, errors.Is(err, ErrSoldOut), true)
		testbed.AssertEqual(env, perduretest.Signals(env, Record, "second"), nil)

		perduretest.Seed(env, tea, 10)
		left, err := perduretest.Call(env, Take, tea, 3)
		testbed.AssertEqual(env, []any{left, err}, []any{7, nil})
	})
}

func TestClockAdvancesOnlyInAdvanceAndWait(t *testing.T) {
	perduretest.Run(t, newShopApp(), func(env *perduretest.Env) {
		startTime := time.Now()
		run := perduretest.Start(env, Order, "tea")
		env.Advance(29 * day)
		instance, _, err := env.Client.Instance(env.Context(), run.ID())
		testbed.AssertEqual(env, []any{instance.Status, err}, []any{perdure.Running, nil})
		_, err = perduretest.Wait(env, run)
		testbed.AssertEqual(env, errors.Is(err, ErrExpired), true)
		testbed.AssertEqual(env, time.Since(startTime), 30*day)
	})
}

func TestStubsReplaceOrAddHandlersForOneTest(t *testing.T) {
	app := newShopApp()
	perduretest.Run(t, app, func(env *perduretest.Env) {
		perduretest.StubActivity(env, Price, func(context.Context, string) (int, error) { return 9, nil })
		perduretest.StubOp(env, Take, func(*int, int) int { return 0 })
		perduretest.StubOp(env, Record, func(total *int, price int) { *total += price })
		price, err := runApprovedOrder(env, "real")
		testbed.AssertEqual(env, []any{price, err, perduretest.State(env, Sales.Key("thé"))}, []any{9, nil, 9})

		perduretest.StubOrchestration(env, Order, func(*perdure.Context, string) (int, error) { return -1, nil })
		price, err = perduretest.Execute(env, Order, "tea")
		testbed.AssertEqual(env, []any{price, err}, []any{-1, nil})
	})
	perduretest.Run(t, app, func(env *perduretest.Env) {
		_, err := runApprovedOrder(env, "real")
		testbed.AssertEqual(env, errors.Is(err, ErrSoldOut), true)
	})
}

func TestSignalsListsEachSignalOnceAcrossContinueAsNew(t *testing.T) {
	app := newShopAppWithOrder(func(ctx *perdure.Context, item string) (int, error) {
		if item == "" {
			return 0, nil
		}
		err := Record.Signal(ctx, Sales.Key(item), len(item), perdure.Delay(day))
		ctx.Sleep(time.Hour)
		if err != nil {
			return 0, err
		}
		return Order.ContinueAsNew(ctx, item[1:])
	})
	perduretest.Run(t, app, func(env *perduretest.Env) {
		due := time.Now().UTC().Add(day)
		_, err := perduretest.Execute(env, Order, "ab", perdure.ID("r"))
		testbed.AssertEqual(env, err, nil)
		// The engine begins a new execution a microsecond after the last, so that their ids differ.
		later := due.Add(time.Hour + time.Microsecond)
		testbed.AssertEqual(env, perduretest.Signals(env, Record, "r"), []perduretest.Signal[int]{
			{Key: "ab", Input: 2, At: due},
			{Key: "b", Input: 1, At: later},
		})
	})
}

func TestWithoutReplayCheckRunsTheCodeOnce(t *testing.T) {
	invocationCount := 0
	app := newShopAppWithOrder(func(ctx *perdure.Context, _ string) (int, error) {
		invocationCount++
		ctx.Sleep(day)
		return invocationCount, nil
	})
	perduretest.Run(t, app, func(env *perduretest.Env) {
		_, err := perduretest.Execute(env, Order, "")
		testbed.AssertEqual(env, err, nil)
	}, perduretest.WithoutReplayCheck())
	if invocationCount != 1 {
		t.Errorf("the code ran %d times", invocationCount)
	}
}
