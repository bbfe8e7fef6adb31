package integration

import (
	"errors"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestChildRecordsParentAndInheritsTags(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		parent := h.RegisterOrchestration("parent", func(ctx *perdure.Context, _ perdure.None) ([]string, error) {
			return perdure.All(
				Echo.Start(ctx, "a", perdure.ID("named"), perdure.Tags(map[string]string{"own": "1"})),
				Echo.Start(ctx, "b"), Echo.Start(ctx, "c"))
		})
		h.Deploy()
		run := h.StartRun(parent, perdure.None{}, perdure.Tags(map[string]string{"team": "x"}))
		h.WaitForResult(run).AssertValue(h, []string{"a", "b", "c"})
		testbed.AssertEqual(h, h.GetInstance("named").ParentID, run.ID())
		testbed.AssertEqual(h, h.GetInstance("named").Tags, map[string]string{"own": "1", "team": "x"})
	})
}

func TestParentReceivesCauseOfChildFailure(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("taken"))
		run := h.StartMain(func(ctx *perdure.Context) ([]bool, error) {
			_, failed := Echo.Call(ctx, "fail")
			_, conflicted := Echo.Call(ctx, "hi", perdure.ID("taken"))
			_, stopped := AwaitMessage.Call(ctx, perdure.None{}, perdure.ID("terminated"))
			return []bool{
				errors.Is(failed, ErrInjected), errors.Is(conflicted, perdure.ErrExists),
				errors.Is(stopped, perdure.ErrTerminated),
			}, nil
		})
		waitUntilPaused(h, "terminated")
		h.Must(h.Client.Terminate(h.Ctx, "terminated", ""))
		h.WaitForResult(run).AssertValue(h, []bool{true, true, true})
	})
}

func TestChildOutlivesParentThatDoesNotWait(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.RunMain(func(ctx *perdure.Context) (perdure.None, error) {
			AwaitMessage.Start(ctx, perdure.None{}, perdure.ID("child"))
			return perdure.None{}, nil
		}).Must(h)
		raiseMessage(h, "child", "still here")
		h.WaitForResult(AwaitMessage.Run(h.Client, "child")).AssertValue(h, "still here")
	})
}

func TestRunRaisesEventOnAnotherRun(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		h.RunMain(func(ctx *perdure.Context) (string, error) {
			child := AwaitMessage.Start(ctx, perdure.None{}, perdure.ID("child"))
			if err := errors.Join(MessageEvent.Raise(ctx, "nobody", "lost"),
				perdure.NewEvent[string]("WORD").Raise(ctx, "child", "hello")); err != nil {
				return "", err
			}
			return child.Get()
		}).AssertValue(h, "hello")
	})
}
