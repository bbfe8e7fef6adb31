package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestLargeIntegerInAnAnySurvivesEveryHop(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		boxes := perdure.NewEntity[map[string]any]("box")
		store := perdure.NewOp[any, any](boxes, "store")
		perdure.HandleOp(h.App, store, func(box *map[string]any, value any) any {
			*box = map[string]any{"value": value}
			return value
		})
		identity := h.RegisterActivity("identity",
			func(_ context.Context, value any) (any, error) { return value, nil })
		main := h.RegisterOrchestration("main", func(ctx *perdure.Context, value any) (any, error) {
			return store.Call(ctx, boxes.Key("a"), ignoreError(identity.Call(ctx, value)))
		})
		h.Deploy(perdure.MaxKept(0))
		expected := any([]any{
			json.Number("9007199254740993"), json.Number("18446744073709551615"), float64(1 << 53), 0.1,
		})
		h.WaitForResult(h.StartRun(main, any([]any{int64(1<<53 + 1), uint64(1<<64 - 1), 1 << 53, 0.1}))).
			AssertValue(h, expected)
		testbed.AssertEqual(h, h.Inspect(boxes.Key("a")).State["value"], expected)
	})
}

func TestInvalidUTF8IsRejected(t *testing.T) {
	const invalidText = "a\xff"
	simulateOneDay(t, func(h *testbed.Harness) {
		getKeys := h.RegisterActivity("keys", func(context.Context, perdure.None) (map[string]int, error) {
			return map[string]int{"\xfe": 1, "\xff": 2}, nil
		})
		corrupt := perdure.NewOp[perdure.None, perdure.None](perdure.NewEntity[Journal]("Journal"), "corrupt")
		perdure.HandleOp(h.App, corrupt, func(j *Journal) { j.Lines = []string{invalidText} })
		h.RunMain(func(ctx *perdure.Context) (map[string]int, error) {
			return getKeys.Call(ctx, perdure.None{})
		}).AssertErrorIs(h, perdure.ErrInvalid, "UTF-8")
		h.Call(corrupt, journalKey, perdure.None{}).AssertErrorIs(h, perdure.ErrInvalid, "UTF-8", "Lines")
		testbed.NewResult(perdure.Start(h.Ctx, h.Client, Echo, invalidText)).
			AssertErrorIs(h, perdure.ErrInvalid, "UTF-8")
		testbed.AssertErrorIs(h, perdure.Signal(h.Ctx, h.Client, AppendLine, journalKey, invalidText),
			perdure.ErrInvalid, "UTF-8")
		testbed.AssertErrorIs(h,
			perdure.Raise(h.Ctx, h.Client, MessageEvent, h.StartRun(AwaitMessage, perdure.None{}).ID(),
				invalidText), perdure.ErrInvalid, "UTF-8")
		testbed.AssertEqual(h, len(readJournal(h)), 0)
	})
}

func TestTypeWithOnlyUnexportedFieldsIsRejected(t *testing.T) {
	type opaque struct{ secret int }
	value := opaque{secret: 1}
	simulateOneDay(t, func(h *testbed.Harness) {
		for _, register := range []func(){
			func() {
				h.RegisterActivity("a", func(context.Context, opaque) (perdure.None, error) {
					return perdure.None{}, nil
				})
			},
			func() {
				h.RegisterActivity("a", func(context.Context, perdure.None) ([]*opaque, error) { return nil, nil })
			},
			func() {
				h.RegisterOrchestration("o", func(*perdure.Context, perdure.None) (opaque, error) { return value, nil })
			},
			func() {
				perdure.HandleOp(h.App, perdure.NewOp[opaque, perdure.None](perdure.NewEntity[int]("e"), "op"),
					func(*int, opaque) {})
			},
		} {
			h.App = newApp()
			register()
			testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, h.App)).
				AssertErrorIs(h, perdure.ErrInvalid, "unexported")
		}
		h.App = newApp()
		event := perdure.NewEvent[opaque]("event")
		testbed.NewResult(perdure.Start(h.Ctx, h.Client, perdure.NewOrchestration[opaque, perdure.None]("o"), value)).
			AssertErrorIs(h, perdure.ErrInvalid, "unexported")
		testbed.NewResult(perdure.Start(h.Ctx, h.Client, perdure.NewOrchestration[any, perdure.None]("o"), any(value))).
			AssertErrorIs(h, perdure.ErrInvalid, "unexported")
		testbed.AssertErrorIs(h, perdure.Raise(h.Ctx, h.Client, event, "id", value), perdure.ErrInvalid, "unexported")
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, ignoreValue(event.Next(ctx).Get())
		}).AssertErrorIs(h, perdure.ErrInvalid, "unexported")
	})
}

func checkLongErrors(h *testbed.Harness) {
	longError := fmt.Errorf("prefix %s: %w", strings.Repeat("é", 3<<20), errors.Join(errDown, ErrInjected))
	var attemptCount atomic.Int32
	failAttempt := func() (perdure.None, error) {
		attemptCount.Add(1)
		return perdure.None{}, longError
	}
	retry := perdure.Retry(perdure.RetryPolicy{Attempts: 2, First: time.Millisecond, If: func(err error) bool {
		return errors.Is(err, ErrInjected)
	}})
	failingActivity := h.RegisterActivity("fail",
		func(context.Context, perdure.None) (perdure.None, error) { return failAttempt() }, retry)
	failingChild := h.RegisterOrchestration("fail",
		func(*perdure.Context, perdure.None) (perdure.None, error) { return failAttempt() }, retry)
	failingOp := perdure.NewOp[perdure.None, perdure.None](perdure.NewEntity[Journal]("Journal"), "fail", retry)
	perdure.HandleOp(h.App, failingOp, func(*Journal) error { return ignoreValue(failAttempt()) })
	main := h.RegisterOrchestration("main", func(ctx *perdure.Context, callee string) (perdure.None, error) {
		switch callee {
		case "activity":
			return failingActivity.Call(ctx, perdure.None{})
		case "child":
			return failingChild.Call(ctx, perdure.None{})
		default:
			return failingOp.Call(ctx, journalKey, perdure.None{})
		}
	})
	h.Deploy()
	for _, callee := range []string{"activity", "child", "operation"} {
		outcome := h.WaitForResult(h.StartRun(main, callee))
		outcome.AssertErrorIs(h, ErrInjected, "prefix éé")
		outcome.AssertErrorIs(h, errDown)
		testbed.AssertEqual(h, attemptCount.Swap(0), 2)
		testbed.AssertEqual(h, len(outcome.Err.Error()) <= 64<<10, true)
	}
}

func TestLongErrorKeepsItsIdentityAndRetries(t *testing.T) {
	forEachTransport(t, checkLongErrors)
	t.Run("small payload limit", func(t *testing.T) {
		simulateWithConfig(t, node.Config{Limits: protocol.Limits{PayloadBytes: 1024}}, checkLongErrors)
	})
}
