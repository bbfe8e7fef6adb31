package main

import (
	"math"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

func seedBalances(env *perduretest.Env, alice, bob int64) {
	perduretest.Seed(env, Accounts.Key("alice"), Account{Balance: alice})
	perduretest.Seed(env, Accounts.Key("bob"), Account{Balance: bob})
}

func assertBalances(env *perduretest.Env, alice, bob int64) {
	env.Helper()
	for key, expected := range map[string]int64{"alice": alice, "bob": bob} {
		if actual := perduretest.State(env, Accounts.Key(key)).Balance; actual != expected {
			env.Errorf("%s has %d, expected %d", key, actual, expected)
		}
	}
}

func TestTransferAllowsFullBalance(t *testing.T) {
	perduretest.Run(t, newApp(), func(env *perduretest.Env) {
		seedBalances(env, 100, 5)
		receipt, err := perduretest.Execute(env, Transfer, Order{From: "alice", To: "bob", Amount: 100})
		if expected := (Receipt{Success: true, FromBalance: 0, ToBalance: 105, Message: "Transferred 100 from alice to bob"}); receipt != expected ||
			err != nil {
			env.Errorf("got %+v, %v; expected %+v", receipt, err, expected)
		}
		assertBalances(env, 0, 105)
	})
}

func TestInsufficientFundsRollBackDeposit(t *testing.T) {
	perduretest.Run(t, newApp(), func(env *perduretest.Env) {
		seedBalances(env, 100, 5)
		r, err := perduretest.Execute(env, Transfer, Order{From: "alice", To: "bob", Amount: 101})
		if err != nil || r.Success || r.FromBalance != 100 || r.ToBalance != 5 ||
			!strings.Contains(r.Message, "InsufficientFunds") {
			env.Errorf("got %+v, %v; expected a rejection with the old balances", r, err)
		}
		assertBalances(env, 100, 5)
	})
}

func TestRejectedDepositRollsBackWithdrawal(t *testing.T) {
	perduretest.Run(t, newApp(), func(env *perduretest.Env) {
		seedBalances(env, 1, math.MaxInt64)
		_, err := perduretest.Execute(env, Transfer, Order{From: "alice", To: "bob", Amount: 1})
		testbed.AssertErrorIs(env, err, ErrAmount)
		assertBalances(env, 1, math.MaxInt64)
	})
}

func TestTransferRejectsInvalidOrder(t *testing.T) {
	perduretest.Run(t, newApp(), func(env *perduretest.Env) {
		seedBalances(env, 100, 5)
		for _, order := range []Order{{From: "alice", To: "bob", Amount: 0}, {From: "alice", To: "bob", Amount: -1}, {From: "alice", To: "alice", Amount: 1}} {
			if receipt, err := perduretest.Execute(env, Transfer, order); err == nil {
				env.Errorf("%+v returned %+v, expected an error", order, receipt)
			}
		}
		assertBalances(env, 100, 5)
	})
}
