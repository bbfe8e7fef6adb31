package integration

import (
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRaiseSuspendAndResumeRejectAFinishedRun(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		h.WaitForResult(h.StartRun(Echo, "ok", perdure.ID("completed"))).Must(h)
		h.WaitForResult(h.StartRun(Echo, "fail", perdure.ID("failed"))).AssertErrorIs(h, ErrInjected)
		h.Must(h.Client.Terminate(h.Ctx, h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("terminated")).ID(), ""))
		for _, id := range []string{"completed", "failed", "terminated"} {
			testbed.AssertErrorIs(h, perdure.Raise(h.Ctx, h.Client, MessageEvent, id, "late"), perdure.ErrWrongStatus,
				id)
			testbed.AssertErrorIs(h, h.Client.Suspend(h.Ctx, id, ""), perdure.ErrWrongStatus, id)
			testbed.AssertErrorIs(h, h.Client.Resume(h.Ctx, id, ""), perdure.ErrWrongStatus, id)
			testbed.AssertEqual(h, h.GetInstance(id).Status, perdure.Status(id))
		}

		run := h.StartRun(AwaitMessage, perdure.None{})
		for range 2 { // the repeat finds the run finished, and succeeds like the first
			h.Must(perdure.Raise(h.Ctx, h.Client, MessageEvent, run.ID(), "once", perdure.IdempotencyKey("key")))
			h.WaitForResult(run).AssertValue(h, "once")
		}
	})
}

func TestTypedHandleRejectsAnotherOrchestrationsRun(t *testing.T) {
	simulateOneDay(t, func(h *testbed.Harness) {
		h.Deploy()
		echo := h.StartRun(Echo, "text", perdure.ID("finished"))
		h.WaitForResult(echo).AssertValue(h, "text")
		h.WaitForResult(AwaitMessage.Run(h.Client, "finished")).
			AssertErrorIs(h, perdure.ErrInvalid, `"echo"`, `"listen"`)
		h.WaitForResult(perdure.NewOrchestration[string, string]("renamed",
			perdure.Alias("ECHO")).Run(h.Client, "finished")).AssertValue(h, "text")

		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("live"))
		handle, err := perdure.Start(h.Ctx, h.Client, Echo, "text", perdure.ID("live"))
		testbed.AssertErrorIs(h, err, perdure.ErrExists)
		h.WaitForResult(handle).AssertErrorIs(h, perdure.ErrInvalid, `"listen"`)

		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("finished"), perdure.Replace())
		raiseMessage(h, "finished", "word")
		h.WaitForResult(echo).AssertErrorIs(h, perdure.ErrInvalid, `"listen"`)
	})
}

func TestRepeatedStartOfAPurgedRunGivesErrPurged(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		for _, options := range [][]perdure.StartOption{
			{perdure.IdempotencyKey("generated id")},
			{perdure.IdempotencyKey("fixed id"), perdure.ID("fixed")},
		} {
			run := h.StartRun(Echo, "first", options...)
			h.WaitForResult(run).AssertValue(h, "first")
			h.Must(h.Client.Restart(h.Ctx, run.ID()))
			h.WaitForResult(h.StartRun(Echo, "repeat", options...)).AssertValue(h, "first")

			testbed.NewResult(h.Client.Purge(h.Ctx, run.ID())).AssertValue(h, 1)
			repeat := testbed.NewResult(perdure.Start(h.Ctx, h.Client, Echo, "repeat", options...))
			repeat.AssertErrorIs(h, perdure.ErrPurged, run.ID())
			repeat.AssertErrorIs(h, perdure.ErrNotFound)
			testbed.AssertEqual(h, h.GetInstance(run.ID()).ID, "")

			h.WaitForResult(h.StartRun(Echo, "unrelated", perdure.ID(run.ID()))).AssertValue(h, "unrelated")
			testbed.NewResult(perdure.Start(h.Ctx, h.Client, Echo, "repeat", options...)).
				AssertErrorIs(h, perdure.ErrPurged)
		}
	})
}
