package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/perdure-dev/perdure"
)

var (
	counters = perdure.NewEntity[int64]("Counter")
	add      = perdure.NewOp[int64, int64](counters, "add")
	notes    = perdure.NewEntity[json.RawMessage]("note")
	setNote  = perdure.NewOp[json.RawMessage, json.RawMessage](notes, "set")

	echo       = perdure.NewOrchestration[json.RawMessage, json.RawMessage]("echo")
	approval   = perdure.NewOrchestration[perdure.None, string]("approval")
	parent     = perdure.NewOrchestration[perdure.None, string]("parent")
	lockHolder = perdure.NewOrchestration[string, perdure.None]("lockHolder")
	shipment   = perdure.NewOrchestration[perdure.None, string]("shipment")
	printing   = perdure.NewOrchestration[perdure.None, string]("printing")
	answer     = perdure.NewEvent[string]("answer")
	ship       = perdure.NewActivity[perdure.None, string]("ship")
	// printLabel has no handler.
	printLabel = perdure.NewActivity[perdure.None, string]("print")

	errNegative = perdure.NewError("Negative")
)

// newApp returns an app in which the first attempt of the activity ship fails.
func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(total *int64, n int64) (int64, error) {
		if *total += n; *total < 0 {
			return 0, errNegative
		}
		return *total, nil
	})
	perdure.HandleOp(app, setNote, func(note *json.RawMessage, text json.RawMessage) json.RawMessage {
		*note = text
		return text
	})
	perdure.HandleOrchestration(app, echo, func(_ *perdure.Context, in json.RawMessage) (json.RawMessage, error) {
		return in, nil
	})
	perdure.HandleOrchestration(app, approval, func(ctx *perdure.Context, _ perdure.None) (string, error) {
		return answer.Next(ctx).Get()
	})
	perdure.HandleOrchestration(app, parent, func(ctx *perdure.Context, none perdure.None) (string, error) {
		return approval.Call(ctx, none, perdure.ID("child"))
	})
	perdure.HandleOrchestration(app, lockHolder, func(ctx *perdure.Context, key string) (done perdure.None, err error) {
		return done, ctx.Atomically(func() error {
			_, err := answer.Next(ctx).Get()
			return err
		}, counters.Key(key))
	})
	perdure.HandleOrchestration(app, shipment, ship.Call)
	perdure.HandleOrchestration(app, printing, printLabel.Call)
	var hasFailed atomic.Bool
	perdure.HandleActivity(app, ship, func(context.Context, perdure.None) (string, error) {
		if !hasFailed.Swap(true) {
			return "", errors.New("the carrier is <b>unavailable</b>")
		}
		return "shipped", nil
	})
	return app
}
