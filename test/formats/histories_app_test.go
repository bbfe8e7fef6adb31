package formats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure"
)

var (
	retried = perdure.NewActivity[string, string](
		"retried",
		perdure.Retry(perdure.RetryPolicy{Attempts: 3, First: time.Millisecond}),
	)
	timed = perdure.NewActivity[string, string]("timed", perdure.Timeout(time.Millisecond))
	// rewound fails the first time that a process runs it.
	rewound = perdure.NewActivity[string, string]("rewound")

	version2 = perdure.NewOrchestration[string, string]("versioned", perdure.Version("2"))
)

// historyOrchestrations are the orchestrations of the saved histories. Each returns the results of all its steps.
var historyOrchestrations = map[string]step{
	"activities": func(ctx orchestrationContext, in string) (string, error) {
		all, err := perdure.All(uppercase.Start(ctx, in), uppercase.Start(ctx, "b"), hourly.Start(ctx, "c"))
		_, retryErr := retried.Call(ctx, in)
		_, timeoutErr := timed.Call(ctx, in)
		return fmt.Sprint(all, errors.Is(retryErr, errDown), errors.Is(timeoutErr, perdure.ErrTimeout)), err
	},
	"clock": func(ctx orchestrationContext, _ string) (string, error) {
		began, first := ctx.Now(), ctx.NewID()
		ctx.Sleep(time.Millisecond)
		winner := ctx.Any(proceed.Next(ctx), ctx.After(time.Hour), ctx.After(time.Millisecond))
		return fmt.Sprintln(began.UnixNano(), ctx.Now().UnixNano(), first, ctx.NewID(), winner), ctx.SetStatus("late")
	},
	"children": func(ctx orchestrationContext, in string) (string, error) {
		child := declareOrchestration(
			"listener",
		).Start(ctx, in, perdure.ID("heir"), perdure.Tags(map[string]string{"kind": "heir"}))
		_, failure := declareOrchestration("failure").Call(ctx, in)
		if err := proceed.Raise(ctx, "heir", "from its parent"); err != nil {
			return "", err
		}
		childResult, err := child.Get()
		return fmt.Sprintln(childResult, errors.Is(failure, errDown)), err
	},
	"entities": func(ctx orchestrationContext, _ string) (string, error) {
		a := accounts.Key("a")
		sent := errors.Join(add.Signal(ctx, a, 5), add.Signal(ctx, a, 100, perdure.Delay(time.Hour)))
		balance, err := add.Call(ctx, a, 2)
		_, callErr := add.Call(ctx, a, -50)
		return fmt.Sprint(balance, errors.Is(callErr, errFunds)), errors.Join(sent, err)
	},
	"lock": func(ctx orchestrationContext, _ string) (string, error) { return addUnderLock(ctx, 3, false) },
	"transactions": func(ctx orchestrationContext, _ string) (string, error) {
		b, c := accounts.Key("b"), accounts.Key("c")
		addToBoth := func(toB, toC int) error {
			return ctx.Atomically(func() error {
				_, err := perdure.All(add.Start(ctx, b, toB), add.Start(ctx, c, toC))
				return err
			}, c, b)
		}
		committed, aborted := addToBoth(1, 2), addToBoth(10, -20)
		balance, err := add.Call(ctx, b, 0)
		return fmt.Sprint(committed, errors.Is(aborted, errFunds), balance), err
	},
	"continued": func(ctx orchestrationContext, in string) (string, error) {
		if in == "again" {
			return awaitEvent(ctx, in)
		}
		if _, err := awaitEvent(ctx, in); err != nil {
			return "", err
		}
		return declareOrchestration("continued").ContinueAsNew(ctx, "again")
	},
	"failure":    uppercaseThen(func(orchestrationContext, string) (string, error) { return "", errDown }),
	"rewound":    uppercaseThen(rewound.Call),
	"listener":   awaitEvent,
	"suspended":  awaitEvent,
	"terminated": func(ctx orchestrationContext, _ string) (string, error) { return addUnderLock(ctx, 1, true) },
	"unfinished": uppercaseThen(awaitEvent),
}

// newHistoryApp returns an app that calls onReturn with the output of each run.
func newHistoryApp(onReturn func(output string)) *perdure.App {
	app := perdure.NewApp()
	handleAccounts(app)
	handle := func(o perdure.Orchestration[string, string], code step) {
		perdure.HandleOrchestration(app, o, func(ctx orchestrationContext, in string) (string, error) {
			out, err := code(ctx, in)
			onReturn(out)
			return out, err
		})
	}
	for name, code := range historyOrchestrations {
		handle(declareOrchestration(name), code)
	}
	handle(declareOrchestration("versioned"), awaitEvent)
	handle(version2, uppercase.Call)

	before, after := new(sampleApp), &sampleApp{fixed: true}
	bindActivity := func(s *sampleApp, name string) func(context.Context, string) (string, error) {
		return func(ctx context.Context, in string) (string, error) { return s.runActivity(ctx, name, in) }
	}
	perdure.HandleActivity(app, uppercase, bindActivity(after, "shout"))
	perdure.HandleActivity(app, hourly, bindActivity(after, "hourly"))
	perdure.HandleActivity(app, retried, bindActivity(before, "fragile"))
	perdure.HandleActivity(app, timed, bindActivity(before, "slow"))
	once := new(sampleApp)
	perdure.HandleActivity(app, rewound, func(ctx context.Context, in string) (string, error) {
		defer func() { once.fixed = true }()
		return once.runActivity(ctx, "fragile", in)
	})
	return app
}
