package integration

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// registerFlakyNote adds an operation to the journal that appends its input, and then returns the result of getError.
func registerFlakyNote(
	h *testbed.Harness, getError func(ctx *perdure.EntityContext, line string) error, options ...perdure.Option,
) perdure.Op[Journal, string, perdure.None] {
	op := perdure.NewOp[string, perdure.None](perdure.NewEntity[Journal]("Journal"), "Flaky", options...)
	perdure.HandleOp(h.App, op, func(j *Journal, ctx *perdure.EntityContext, line string) (perdure.None, error) {
		j.Lines = append(j.Lines, line)
		return perdure.None{}, getError(ctx, line)
	})
	return op
}

func returnErrBroken(*perdure.EntityContext, string) error { return ErrInjected }

func listFailedInputs(h *testbed.Harness, entityID string) (inputs []string) {
	for _, failed := range listFailedSignals(h, entityID) {
		inputs = append(inputs, string(failed.Input[1:len(failed.Input)-1]))
	}
	return inputs
}

func TestSignalRetryKeepsItsScheduleAndOrderAcrossARestart(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		var attempts testbed.Recorder[string]
		startTime := time.Now()
		flaky := registerFlakyNote(h, func(_ *perdure.EntityContext, line string) error {
			if count := attempts.Add(fmt.Sprint(line, "@", int(time.Since(startTime).Minutes()))); count == 3 {
				return nil
			}
			return ErrInjected
		}, perdure.Retry(perdure.RetryPolicy{Attempts: 3, First: time.Minute}))
		h.Signal(AppendLine, journalKey, "before")
		h.Signal(flaky, journalKey, "a")
		h.Signal(flaky, journalKey, "b")
		h.Signal(AppendLine, journalKey, "after")
		h.Deploy()
		testbed.AdvanceTime(90 * time.Second)
		wait := h.GetWaits(journalKey.ID())[0]
		testbed.AssertEqual(h, wait.Until.Sub(startTime).Round(time.Second), 3*time.Minute)
		testbed.AssertContains(h, wait.Stalled, "attempt 2", "Injected")
		h.Fixture.Restart()

		testbed.AssertEqual(h, readJournal(h), []string{"before", "a", "after"})
		testbed.AssertEqual(h, attempts.GetAll(), []string{"a@0", "a@1", "a@3", "b@3", "b@4", "b@6"})
		failed := listFailedSignals(h, "")
		testbed.AssertEqual(h, len(failed), 1)
		testbed.AssertEqual(h, failed[0].Attempts, 3)
		testbed.AssertEqual(h, failed[0].FailedAt.Sub(startTime).Round(time.Second), 6*time.Minute)
	})
}

func TestSignalRetryStopsAsItsPolicySays(t *testing.T) {
	type testCase struct {
		policy           perdure.RetryPolicy
		err              error
		expectedAttempts int
	}
	simulateCases(t, map[string]testCase{
		"permanent error": {err: perdure.Permanent(ErrInjected), expectedAttempts: 1},
		"If": {
			policy:           perdure.RetryPolicy{If: func(error) bool { return false }},
			err:              ErrInjected,
			expectedAttempts: 1,
		},
		"Within": {
			policy:           perdure.RetryPolicy{Attempts: -1, Within: 10 * time.Second},
			err:              ErrInjected,
			expectedAttempts: 4,
		},
		"default": {err: ErrInjected, expectedAttempts: 5},
	}, func(h *testbed.Harness, c testCase) {
		flaky := registerFlakyNote(h, func(*perdure.EntityContext, string) error { return c.err },
			perdure.Retry(c.policy))
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, flaky.Signal(ctx, journalKey, "a")
		}).Must(h)
		testbed.AssertEqual(h, len(readJournal(h)), 0)
		testbed.AssertEqual(h, listFailedSignals(h, journalKey.ID())[0].Attempts, c.expectedAttempts)
	})
}

func TestFailedSignalsCanBeListedRetriedAndDiscarded(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		var isFixed atomic.Bool
		var requestIDs testbed.Recorder[string]
		flaky := registerFlakyNote(h, func(ctx *perdure.EntityContext, _ string) error {
			if requestIDs.Add(ctx.RequestID()); isFixed.Load() {
				return nil
			}
			return ErrInjected
		}, perdure.Retry(perdure.RetryPolicy{Attempts: 2, First: time.Millisecond}))
		h.Deploy()
		if h.Fixture.Transport == testbed.DurableTask { // the management calls need the stream
			h.Client = testbed.Dial(h, h.Fixture.Addr)
		}
		h.Signal(flaky, journalKey, "a")
		h.Signal(flaky, journalKey, "b")
		testbed.AssertEqual(h, len(readJournal(h)), 0)
		failed := listFailedSignals(h, "")
		testbed.AssertEqual(h, listFailedInputs(h, journalKey.ID()), []string{"a", "b"})
		testbed.AssertEqual(h, fmt.Sprint(failed[0].EntityID, " ", failed[0].Operation, " ", failed[0].Attempts),
			"@journal@diary Flaky 2")
		testbed.AssertErrorIs(h, failed[0].Failure, ErrInjected)

		isFixed.Store(true)
		h.Must(h.Client.DiscardSignal(h.Ctx, journalKey.ID(), failed[1].ID))
		h.Must(h.Client.RetrySignal(h.Ctx, journalKey.ID(), failed[0].ID))
		testbed.AssertErrorIs(h, h.Client.RetrySignal(h.Ctx, journalKey.ID(), failed[0].ID), perdure.ErrNotFound)
		testbed.AssertErrorIs(h, h.Client.DiscardSignal(h.Ctx, journalKey.ID(), failed[1].ID), perdure.ErrNotFound)
		testbed.AssertEqual(h, readJournal(h), []string{"a"})
		testbed.AssertEqual(h, requestIDs.GetAll()[4:], requestIDs.GetAll()[:1])
		testbed.AssertEqual(h, len(listFailedSignals(h, "")), 0)
	})
}

func TestFailedSignalsAreBoundedPerEntityAndPaged(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		flaky := registerFlakyNote(h, returnErrBroken)
		lines := generateNames("line", 1005)
		for _, line := range lines {
			h.Signal(flaky, journalKey, line)
		}
		for _, line := range lines[:30] {
			h.Signal(flaky, Journals.Key("diary2"), line)
		}
		h.Deploy()
		testbed.AdvanceTime(time.Second)
		testbed.AssertEqual(h, listFailedInputs(h, journalKey.ID()), lines[5:])
		testbed.AssertEqual(h, listFailedInputs(h, ""), slices.Concat(lines[5:], lines[:30]))
	})
}

func TestFailedSignalsExpireIndividuallyAcrossARestart(t *testing.T) {
	simulateWithConfig(t, node.Config{FailedSignalRetention: time.Hour}, func(h *testbed.Harness) {
		flaky := registerFlakyNote(h, returnErrBroken)
		h.Deploy()
		for _, line := range []string{"a", "b", "c"} {
			h.Signal(flaky, journalKey, line)
			testbed.AdvanceTime(10 * time.Minute)
		}
		firstID := listFailedSignals(h, "")[0].ID
		h.Must(h.Client.DiscardSignal(h.Ctx, journalKey.ID(), firstID))
		h.Fixture.Restart()
		testbed.AdvanceTime(39 * time.Minute)
		testbed.AssertEqual(h, listFailedInputs(h, ""), []string{"b", "c"})
		testbed.AdvanceTime(2 * time.Minute)
		testbed.AssertEqual(h, listFailedInputs(h, ""), []string{"c"})
		testbed.AdvanceTime(10 * time.Minute)
		testbed.AssertEqual(h, len(listFailedSignals(h, "")), 0)

		h.Signal(flaky, journalKey, "d")
		testbed.AdvanceTime(time.Second)
		testbed.AssertErrorIs(h, h.Client.DiscardSignal(h.Ctx, journalKey.ID(), firstID), perdure.ErrNotFound)
		testbed.AssertEqual(h, listFailedInputs(h, ""), []string{"d"})
	})
}
