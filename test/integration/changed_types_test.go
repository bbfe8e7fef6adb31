package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type amountOf[T any] struct{ Amount T }

var paymentOrder = perdure.NewOrchestration[perdure.None, string]("order")

// registerPaymentOrder declares the result of source as an amountOf[T]. The handlers always return an int.
func registerPaymentOrder[T any](source string) func(*testbed.Harness) {
	return func(h *testbed.Harness) {
		paid := amountOf[int]{Amount: 42}
		h.RegisterActivity("charge", func(context.Context, perdure.None) (amountOf[int], error) { return paid, nil })
		h.RegisterOrchestration("charge",
			func(*perdure.Context, perdure.None) (amountOf[int], error) { return paid, nil })
		tills := perdure.NewEntity[int]("till")
		perdure.HandleOp(h.App, perdure.NewOp[perdure.None, amountOf[int]](tills, "charge"),
			func(*int) amountOf[int] { return paid })
		perdure.HandleOrchestration(h.App, paymentOrder, func(ctx *perdure.Context, _ perdure.None) (string, error) {
			var future perdure.Future[amountOf[T]]
			switch source {
			case "activity":
				future = perdure.NewActivity[perdure.None, amountOf[T]]("charge").Start(ctx, perdure.None{})
			case "child":
				future = perdure.NewOrchestration[perdure.None, amountOf[T]]("charge").Start(ctx, perdure.None{})
			case "operation":
				future = perdure.NewOp[perdure.None, amountOf[T]](tills, "charge").
					Start(ctx, tills.Key("a"), perdure.None{})
			default:
				future = perdure.NewEvent[amountOf[T]]("charge").Next(ctx)
			}
			charge, err := future.Get()
			if pauseForMessage(ctx); err != nil {
				return fmt.Sprint("payment failed, invalid=", errors.Is(err, perdure.ErrInvalid)), nil
			}
			return fmt.Sprint("shipped ", charge.Amount), nil
		})
	}
}

func TestChangedResultTypeStallsUntilRollback(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		for _, source := range []string{"activity", "child", "operation", "event"} {
			replaceApp(h, registerPaymentOrder[int](source))
			run := h.StartRun(paymentOrder, perdure.None{})
			h.Must(perdure.Raise(h.Ctx, h.Client, perdure.NewEvent[amountOf[int]]("charge"), run.ID(),
				amountOf[int]{Amount: 42}))
			waitUntilPaused(h, run.ID())

			replaceApp(h, registerPaymentOrder[string](source))
			raiseMessage(h, run.ID(), "go")
			reason := h.WaitForStall(run.ID())
			testbed.AssertContains(h, reason, `"charge"`, "Amount")
			if source != "event" {
				testbed.AssertContains(h, reason, "step 1")
			}

			replaceApp(h, registerPaymentOrder[int](source))
			h.WaitForResult(run).AssertValue(h, "shipped 42")
		}
	})
}

func TestResultOfAnotherTypeGoesToTheWorkerThatDecodesIt(t *testing.T) {
	sources := map[string]string{"activity": "activity", "child": "child", "operation": "operation", "event": "event"}
	simulateCases(t, sources, func(h *testbed.Harness, source string) {
		addWorker(h, registerPaymentOrder[string](source))
		addWorker(h, registerPaymentOrder[int](source))
		for _, id := range generateNames("order", 10) {
			run := h.StartRun(paymentOrder, perdure.None{}, perdure.ID(id))
			h.Must(perdure.Raise(h.Ctx, h.Client, perdure.NewEvent[amountOf[int]]("charge"), id,
				amountOf[int]{Amount: 42}))
			raiseMessage(h, id, "go")
			h.WaitForResult(run).AssertValue(h, "shipped 42")
		}
	})
}

func TestPlainJSONEventGivesTheSameDecodingErrorOnReplay(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		replaceApp(h, registerPaymentOrder[int]("event"))
		run := h.StartRun(paymentOrder, perdure.None{})
		h.Must(perdure.Raise(h.Ctx, h.Client, perdure.NewEvent[json.RawMessage]("charge"), run.ID(),
			json.RawMessage(`{"Amount":"42"}`)))
		waitUntilPaused(h, run.ID())
		h.Deploy()
		raiseMessage(h, run.ID(), "go")
		h.WaitForResult(run).AssertValue(h, "payment failed, invalid=true")
		h.Must(h.App.Replay(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)))
	})
}

func TestPlainJSONEventThatWasDecodedStallsAChangedType(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		replaceApp(h, registerPaymentOrder[int]("event"))
		run := h.StartRun(paymentOrder, perdure.None{})
		h.Must(perdure.Raise(h.Ctx, h.Client, perdure.NewEvent[json.RawMessage]("charge"), run.ID(),
			json.RawMessage(`{"Amount":42}`)))
		waitUntilPaused(h, run.ID())
		replaceApp(h, registerPaymentOrder[string]("event"))
		raiseMessage(h, run.ID(), "go")
		testbed.AssertContains(h, h.WaitForStall(run.ID()), `"charge"`, "Amount")
		replaceApp(h, registerPaymentOrder[int]("event"))
		h.WaitForResult(run).AssertValue(h, "shipped 42")
	})
}

var (
	refundTills = perdure.NewEntity[string]("till")
	refundOrder = perdure.NewOrchestration[string, string]("order")
)

// registerRefund declares the input of each handler as an amountOf[T]. The caller always sends an int.
func registerRefund[T any](h *testbed.Harness) {
	format := func(input amountOf[T]) string { return fmt.Sprint("refunded ", input.Amount) }
	h.RegisterActivity("refund", func(_ context.Context, input amountOf[T]) (string, error) {
		return format(input), nil
	})
	h.RegisterOrchestration("refund", func(_ *perdure.Context, input amountOf[T]) (string, error) {
		return format(input), nil
	})
	perdure.HandleOp(h.App, perdure.NewOp[amountOf[T], string](refundTills, "refund"),
		func(state *string, input amountOf[T]) string {
			*state += format(input)
			return format(input)
		})
	perdure.HandleOrchestration(h.App, refundOrder, func(ctx *perdure.Context, target string) (string, error) {
		input := amountOf[int]{Amount: 7}
		switch target {
		case "activity":
			return perdure.NewActivity[amountOf[int], string]("refund").Call(ctx, input)
		case "child":
			return perdure.NewOrchestration[amountOf[int], string]("refund").Call(ctx, input)
		default:
			return perdure.NewOp[amountOf[int], string](refundTills, "refund").
				Call(ctx, refundTills.Key(ctx.InstanceID()), input)
		}
	})
}

var refundTargets = map[string]string{"activity": "activity", "child": "child", "operation": "operation"}

func TestChangedInputTypeStallsTheCalleeUntilRollback(t *testing.T) {
	simulateCases(t, refundTargets, func(h *testbed.Harness, target string) {
		replaceApp(h, registerRefund[string])
		run := h.StartRun(refundOrder, target)
		testbed.AdvanceTime(time.Minute)
		waits := h.GetWaits(run.ID())
		testbed.AssertEqual(h, len(waits), 1)
		reason := waits[0].Stalled
		if target == "child" {
			reason = h.GetInstance(waits[0].Name).Stalled
		}
		testbed.AssertContains(h, reason, "input", "Amount")

		replaceApp(h, registerRefund[int])
		h.WaitForResult(run).AssertValue(h, "refunded 7")
		testbed.AssertEqual(h, h.GetInstance(run.ID()).Stalled, "")
	})
}

func TestInputOfAnotherTypeGoesToTheWorkerThatDecodesIt(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		addWorker(h, registerRefund[string])
		addWorker(h, registerRefund[int])
		var runs []perdure.Run[string]
		for target := range refundTargets {
			for range 4 {
				runs = append(runs, h.StartRun(refundOrder, target))
			}
		}
		for _, run := range runs {
			h.WaitForResult(run).AssertValue(h, "refunded 7")
		}
	})
}

func TestTypedClientInputWaitsAndPlainJSONInputFails(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		replaceApp(h, registerRefund[string])
		plainInput, typedInput := json.RawMessage(`{"Amount":7}`), amountOf[int]{Amount: 7}
		plainKey, typedKey := refundTills.Key("plain"), refundTills.Key("typed")
		plainOp := perdure.NewOp[json.RawMessage, string](refundTills, "refund")
		typedOp := perdure.NewOp[amountOf[int], string](refundTills, "refund")

		h.WaitForResult(h.StartRun(perdure.NewOrchestration[json.RawMessage, string]("refund"), plainInput)).
			AssertErrorIs(h, perdure.ErrInvalid, "Amount")
		h.Call(plainOp, plainKey, plainInput).AssertErrorIs(h, perdure.ErrInvalid, "Amount")
		h.Call(typedOp, typedKey, typedInput).AssertErrorIs(h, perdure.ErrInvalid, "Amount")
		h.Signal(plainOp, plainKey, plainInput)
		h.Signal(typedOp, typedKey, typedInput)
		run := h.StartRun(perdure.NewOrchestration[amountOf[int], string]("refund"), typedInput)
		testbed.AdvanceTime(time.Minute)
		testbed.AssertContains(h, h.GetInstance(run.ID()).Stalled, "input", "Amount")
		testbed.AssertContains(h, h.GetWaits(typedKey.ID())[0].Stalled, `"refund"`, "Amount")
		failed := listFailedSignals(h, "")
		testbed.AssertEqual(h, len(failed), 1)
		testbed.AssertEqual(h, failed[0].EntityID, plainKey.ID())

		replaceApp(h, registerRefund[int])
		h.WaitForResult(run).AssertValue(h, "refunded 7")
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.Inspect(typedKey).State, "refunded 7")
	})
}

func TestPlainJSONInputThatWasDecodedStallsAChangedType(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		registerOriginal := func(h *testbed.Harness) {
			h.RegisterOrchestration("main", func(ctx *perdure.Context, input amountOf[int]) (string, error) {
				return fmt.Sprint(pauseForMessage(ctx), input.Amount), nil
			})
		}
		replaceApp(h, registerOriginal)
		run := h.StartRun(perdure.NewOrchestration[json.RawMessage, string]("main"), json.RawMessage(`{"Amount":7}`))
		waitUntilPaused(h, run.ID())
		replaceApp(h, func(h *testbed.Harness) {
			h.RegisterOrchestration("main", func(ctx *perdure.Context, _ amountOf[string]) (string, error) {
				return pauseForMessage(ctx), nil
			})
		})
		raiseMessage(h, run.ID(), "go")
		testbed.AssertContains(h, h.WaitForStall(run.ID()), "input", "Amount")
		replaceApp(h, registerOriginal)
		h.WaitForResult(run).AssertValue(h, "go7")
	})
}
