package integration

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// newerOperation is an operation of the journal that the default app lacks.
var newerOperation = perdure.NewOp[string, perdure.None](perdure.NewEntity[Journal]("Journal"), "shout")

func registerNewerOperation(h *testbed.Harness) {
	perdure.HandleOp(h.App, newerOperation, func(j *Journal, line string) { j.Lines = append(j.Lines, line+"!") })
}

func TestNewOperationGoesToTheWorkerThatHasIt(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		addWorker(h, registerNewerOperation)
		var expected []string
		for _, line := range generateNames("line", 100) {
			h.Signal(newerOperation, journalKey, line)
			h.Signal(AppendLine, journalKey, line)
			expected = append(expected, line+"!", line)
		}
		testbed.AssertEqual(h, readJournal(h), expected)
		for range 4 {
			h.Call(newerOperation, journalKey, "call").Must(h)
		}
	})
}

func TestSignalWithoutAWorkerIsKeptAndVisible(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		h.Signal(AppendLine, journalKey, "first")
		h.Signal(newerOperation, journalKey, "second")
		h.Signal(AppendLine, journalKey, "third")
		h.Deploy()
		testbed.AdvanceTime(time.Hour)
		h.Fixture.Restart()
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.GetWaits(journalKey.ID()), []perdure.Wait{
			{Kind: perdure.WaitOperation, Name: "shout", NoWorker: true},
		})
		testbed.AssertEqual(h, h.Inspect(journalKey).Backlog, 2)
		h.Call(newerOperation, Journals.Key("other"), "call").AssertErrorIs(h, perdure.ErrInvalid, `"shout"`)

		addWorker(h, registerNewerOperation)
		testbed.AssertEqual(h, readJournal(h), []string{"first", "second!", "third"})
		testbed.AssertEqual(h, len(h.GetWaits(journalKey.ID())), 0)
	})
}

func TestSkipOperationUnblocksTheQueue(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		testbed.AssertErrorIs(h, h.Client.SkipOperation(h.Ctx, journalKey.ID()), perdure.ErrWrongStatus)
		h.Signal(newerOperation, journalKey, "signal")
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			return newerOperation.Call(ctx, journalKey, "call")
		})
		testbed.AdvanceTime(time.Minute)
		h.Signal(AppendLine, journalKey, "behind")

		h.Must(h.Client.SkipOperation(h.Ctx, journalKey.ID()))
		h.Must(h.Client.SkipOperation(h.Ctx, journalKey.ID()))
		h.WaitForResult(run).AssertErrorIs(h, perdure.ErrSkipped, "no connected worker")
		testbed.AssertEqual(h, readJournal(h), []string{"behind"})
		failed := listFailedSignals(h, journalKey.ID())
		testbed.AssertEqual(h, len(failed), 1)
		testbed.AssertEqual(h, failed[0].Attempts, 0)
		testbed.AssertErrorIs(h, failed[0].Failure, perdure.ErrSkipped)

		addWorker(h, registerNewerOperation)
		h.Must(h.Client.RetrySignal(h.Ctx, journalKey.ID(), failed[0].ID))
		testbed.AssertEqual(h, readJournal(h), []string{"behind", "signal!"})
	})
}

func TestOperationsWithLargeResultsRunOnce(t *testing.T) {
	const operationCount = 500
	largeResult := strings.Repeat("x", 1<<20)
	simulateCases(t, map[string]bool{"signals": false, "calls": true}, func(h *testbed.Harness, isCall bool) {
		counters := perdure.NewEntity[int]("counter")
		export, key := perdure.NewOp[perdure.None, string](counters, "export"), counters.Key("a")
		if isCall {
			// Each call has its own run, since one history cannot hold all the results.
			caller := h.RegisterOrchestration("caller",
				func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
					export.Start(ctx, key, perdure.None{})
					return perdure.None{}, nil
				})
			h.Deploy()
			for range operationCount {
				h.WaitForResult(h.StartRun(caller, perdure.None{})).Must(h)
			}
		} else {
			for range operationCount {
				h.Signal(export, key, perdure.None{})
			}
		}
		var executionCount atomic.Int32
		perdure.HandleOp(h.App, export, func(count *int) string {
			executionCount.Add(1)
			*count++
			return largeResult
		})
		h.Deploy()
		testbed.AdvanceTime(time.Minute)
		testbed.AssertEqual(h, h.Inspect(key).State, operationCount)
		testbed.AssertEqual(h, executionCount.Load(), operationCount)
	})
}
