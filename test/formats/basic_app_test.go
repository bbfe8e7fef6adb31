package formats

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/perdure-dev/perdure"
)

type (
	orchestrationContext = *perdure.Context
	none                 = perdure.None
)

var (
	accounts = perdure.NewEntity[int]("account")
	add      = perdure.NewOp[int, int](accounts, "add")
	// addAndSignal also signals the account "told". A transaction stages that signal until it commits.
	addAndSignal = perdure.NewOp[int, int](accounts, "addAndTell")

	uppercase = perdure.NewActivity[string, string]("shout")
	slow      = perdure.NewActivity[string, string]("slow")
	fragile   = perdure.NewActivity[string, string]("fragile")
	poison    = perdure.NewActivity[string, string]("poison")
	hourly    = perdure.NewActivity[string, string](
		"hourly",
		perdure.Limit(perdure.NewRateLimit("hourly", 1, time.Hour)),
	)

	proceed = perdure.NewEvent[string]("proceed")

	errFunds = perdure.NewError("Funds")
	errDown  = perdure.NewError("Down")
)

func declareOrchestration(name string) perdure.Orchestration[string, string] {
	return perdure.NewOrchestration[string, string](name)
}

// sampleApp is the code of the runs that are in flight in the basic samples. Unless fixed is true, its slow activity
// never returns, and its fragile activity fails.
type sampleApp struct {
	fixed          bool
	poisonReceived chan none // receives when the poison activity starts

	mu          sync.Mutex
	invocations []string // activities, as name(input)
}

func (s *sampleApp) newApp() *perdure.App {
	app := perdure.NewApp()
	handleAccounts(app)
	for _, a := range []perdure.Activity[string, string]{uppercase, slow, fragile, poison, hourly} {
		perdure.HandleActivity(
			app,
			a,
			func(ctx context.Context, in string) (string, error) { return s.runActivity(ctx, a.Name(), in) },
		)
	}
	for name, code := range map[string]func(orchestrationContext, string) (string, error){
		"done":    uppercase.Call,
		"busy":    uppercaseThen(slow.Call),
		"failed":  uppercaseThen(fragile.Call),
		"parked":  poison.Call,
		"waiting": uppercaseThen(awaitEvent),
		"limited": func(ctx orchestrationContext, in string) (string, error) {
			return chainSteps(ctx, in, hourly.Call, hourly.Call)
		},
		"sleeping": uppercaseThen(func(ctx orchestrationContext, in string) (string, error) {
			ctx.Sleep(time.Hour)
			return in + " woke", nil
		}),
		"parent": func(ctx orchestrationContext, in string) (string, error) {
			out, err := declareOrchestration("waiting").Call(ctx, in+" jr", perdure.ID("child"))
			return "child said " + out, err
		},
		"holder": func(ctx orchestrationContext, _ string) (string, error) { return addUnderLock(ctx, 1, true) },
		"waiter": func(ctx orchestrationContext, _ string) (string, error) { return addUnderLock(ctx, 10, false) },
		"mover":  transferWithPause,
	} {
		perdure.HandleOrchestration(app, declareOrchestration(name), code)
	}
	return app
}

func (s *sampleApp) runActivity(ctx context.Context, name, in string) (string, error) {
	s.mu.Lock()
	s.invocations = append(s.invocations, name+"("+in+")")
	s.mu.Unlock()
	switch {
	case name == "shout":
		return strings.ToUpper(in), nil
	case s.fixed, name == "hourly":
		return in + " " + name, nil
	case name == "fragile":
		return "", errDown
	case name == "poison":
		s.poisonReceived <- none{}
	}
	<-ctx.Done()
	return "", ctx.Err()
}

func handleAccounts(app *perdure.App) {
	perdure.HandleOp(app, add, func(balance *int, amount int) (int, error) {
		if *balance += amount; *balance < 0 {
			return 0, errFunds
		}
		return *balance, nil
	})
	perdure.HandleOp(app, addAndSignal, func(balance *int, ctx *perdure.EntityContext, amount int) (int, error) {
		*balance += amount
		return *balance, add.Signal(ctx, accounts.Key("told"), 1)
	})
}

type step = func(orchestrationContext, string) (string, error)

func chainSteps(ctx orchestrationContext, in string, first, second step) (string, error) {
	out, err := first(ctx, in)
	if err != nil {
		return "", err
	}
	return second(ctx, out)
}

func uppercaseThen(next step) step {
	return func(ctx orchestrationContext, in string) (string, error) {
		return chainSteps(ctx, in, uppercase.Call, next)
	}
}

func awaitEvent(ctx orchestrationContext, in string) (string, error) {
	value, err := proceed.Next(ctx).Get()
	return in + " " + value, err
}

func addUnderLock(ctx orchestrationContext, amount int, pause bool) (string, error) {
	vault := accounts.Key("vault")
	unlock, err := ctx.Lock(vault)
	if err != nil {
		return "", err
	}
	defer unlock()
	if pause {
		if _, err := awaitEvent(ctx, ""); err != nil {
			return "", err
		}
	}
	balance, err := add.Call(ctx, vault, amount)
	return fmt.Sprint(balance), err
}

// transferWithPause waits for an event between the debit and the credit of a transaction.
func transferWithPause(ctx orchestrationContext, _ string) (string, error) {
	from, to := accounts.Key("from"), accounts.Key("to")
	var left, arrived int
	err := ctx.Atomically(func() (err error) {
		if left, err = addAndSignal.Call(ctx, from, -30); err != nil {
			return err
		}
		if _, err = awaitEvent(ctx, ""); err != nil {
			return err
		}
		arrived, err = add.Call(ctx, to, 30)
		return err
	}, from, to)
	return fmt.Sprint(left, " and ", arrived), err
}
