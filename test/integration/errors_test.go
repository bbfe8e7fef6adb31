package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestDeclaredErrorsSurviveWrappingJoiningAndReplay(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		both := h.RegisterActivity("both", func(context.Context, perdure.None) (perdure.None, error) {
			return perdure.None{}, fmt.Errorf("paying: %w",
				errors.Join(io.EOF, ErrFunds, perdure.Permanent(ErrInjected)))
		})
		child := h.RegisterOrchestration("child", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
			_, err := both.Call(ctx, perdure.None{})
			return perdure.None{}, fmt.Errorf("child: %w", err)
		})
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			_, err := child.Call(ctx, perdure.None{})
			pauseForMessage(ctx)
			return perdure.None{}, fmt.Errorf("parent: %w", err)
		})
		waitUntilPaused(h, run.ID())
		h.Deploy()
		raiseMessage(h, run.ID(), "go")

		err := h.WaitForResult(run).Err
		testbed.AssertErrorIs(h, err, ErrFunds, "parent: child: paying: EOF")
		testbed.AssertErrorIs(h, err, perdure.NewError("Injected"))
		testbed.AssertEqual(h, errors.Is(err, perdure.ErrTimeout) || errors.Is(err, io.EOF), false)
		failure := h.GetInstance(run.ID()).Failure
		testbed.AssertEqual(h, failure.Type, "InsufficientFunds")
		testbed.AssertEqual(h, failure.Permanent, true)
	})
}

func TestActivityPanicBecomesFailureWithStack(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		crash := h.RegisterActivity("crash", func(context.Context, perdure.None) (perdure.None, error) {
			panic("out of \xff range")
		})
		err := h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return crash.Call(ctx, perdure.None{})
		}).Err
		testbed.AssertErrorIs(h, err, perdure.ErrPanic, "out of \uFFFD range")
		failure, _ := errors.AsType[*perdure.Failure](err)
		testbed.AssertContains(h, failure.Stack, "errors_test.go")
	})
}

func TestUnencodableValuesAreRejected(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		root := h.RegisterActivity("root", func(_ context.Context, x float64) (float64, error) {
			return math.Sqrt(x), nil
		})
		caller := h.RegisterOrchestration("try", root.Call)
		h.Deploy()
		testbed.NewResult(perdure.Start(h.Ctx, h.Client, caller, math.NaN())).
			AssertErrorIs(h, perdure.ErrInvalid, "encoding the input")
		h.WaitForResult(h.StartRun(caller, -1)).AssertErrorIs(h, perdure.ErrInvalid, "encoding the result")
		h.WaitForResult(h.StartRun(perdure.NewOrchestration[any, int]("echo"), 1)).
			AssertErrorIs(h, perdure.ErrInvalid, "decoding the input")
		h.WaitForResult(h.StartRun(perdure.NewOrchestration[string, int]("echo"), "a")).
			AssertErrorIs(h, perdure.ErrInvalid, "decoding the result")
		testbed.NewResult(perdure.Start(h.Ctx, h.Client,
			perdure.NewOrchestration[perdure.Key[Account], perdure.None]("keyed"), alice)).
			AssertErrorIs(h, perdure.ErrInvalid, "pass the key's text")
	})
}

func TestCallsOnUnknownRunReturnErrNotFound(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		c, id := h.Client, "nobody"
		for _, err := range []error{
			perdure.Raise(h.Ctx, c, MessageEvent, id, ""), h.WaitForResult(Echo.Run(c, id)).Err,
			ignoreValue(c.WaitStarted(h.Ctx, id)),
			ignoreValue(c.WaitEnded(h.Ctx, id)),
			ignoreValue(c.RestartAsNew(h.Ctx, id)),
			c.Terminate(h.Ctx, id, ""),
			c.Suspend(h.Ctx, id, ""),
			c.Resume(h.Ctx, id, ""),
			c.Rewind(h.Ctx, id, ""),
			c.Restart(h.Ctx, id),
		} {
			testbed.AssertErrorIs(h, err, perdure.ErrNotFound, id)
		}
		testbed.NewResult(c.History(h.Ctx, id)).AssertValue(h, perdure.History{})
	})
}

func TestClosedClientReturnsErrClosed(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		run, waiting := h.StartRun(AwaitMessage, perdure.None{}), make(chan testbed.Result[string], 1)
		go func() { waiting <- h.WaitForResult(run) }()
		h.Must(h.Client.Close())
		(<-waiting).AssertErrorIs(h, perdure.ErrClosed)
		h.Call(Deposit, alice, 1).AssertErrorIs(h, perdure.ErrClosed)
		testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, h.App)).AssertErrorIs(h, perdure.ErrClosed)
	})
}

func TestCanceledWaitDoesNotAffectRun(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		run := h.StartRun(AwaitMessage, perdure.None{})
		shortCtx, cancel := context.WithTimeout(h.Ctx, 5*time.Millisecond)
		defer cancel()
		testbed.NewResult(run.Wait(shortCtx)).AssertErrorIs(h, context.DeadlineExceeded)
		raiseMessage(h, run.ID(), "late")
		h.WaitForResult(run).AssertValue(h, "late")
	})
}
