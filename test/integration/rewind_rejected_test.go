package integration

import (
	"errors"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRejectedRewindGivesTheReasonAndChangesNothing(t *testing.T) {
	type testCase struct {
		program func(*perdure.Context, *outage) error
		reason  string
	}
	simulateCases(t, map[string]testCase{
		"error of the code": {reason: "nothing to repeat", program: func(ctx *perdure.Context, o *outage) error {
			_, _ = o.plain.Call(ctx, 1)
			return errDown
		}},
		"compensation": {reason: "the code went on", program: func(ctx *perdure.Context, o *outage) error {
			_, err := o.plain.Call(ctx, -1)
			_, _ = o.plain.Call(ctx, 1)
			return err
		}},
		"compensation with a formatted error": {reason: "the code went on", program: func(ctx *perdure.Context, o *outage) error {
			_, err := o.plain.Call(ctx, -1)
			_, _ = o.plain.Call(ctx, -2)
			return errors.New("charge: " + err.Error())
		}},
		"signal after the failure": {reason: `"note"`, program: func(ctx *perdure.Context, o *outage) error {
			return errors.Join(ignoreValue(o.plain.Call(ctx, -1)), AppendLine.Signal(ctx, journalKey, "failed"))
		}},
		"failure under a lock": {reason: "lock", program: func(ctx *perdure.Context, o *outage) error {
			_, _ = ctx.Lock(alice)
			return ignoreValue(o.plain.Call(ctx, -1))
		}},
		"aborted transaction": {reason: "transaction", program: func(ctx *perdure.Context, o *outage) error {
			return ctx.Atomically(func() error { return ignoreValue(o.operation.Call(ctx, alice, -1)) }, alice)
		}},
		"child that cannot be rewound": {reason: `its child "second"`, program: func(ctx *perdure.Context, o *outage) error {
			first, second := o.child.Start(ctx, -1, perdure.ID("first")), Echo.Start(ctx, "fail", perdure.ID("second"))
			return errors.Join(ignoreValue(first.Get()), ignoreValue(second.Get()))
		}},
	}, func(h *testbed.Harness, c testCase) {
		o := registerOutage(h)
		run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			return perdure.None{}, c.program(ctx, o)
		})
		h.WaitForResult(run).AssertError(h)
		takeSnapshot := func() (snapshot []any) {
			testbed.AdvanceTime(time.Minute)
			for _, id := range listIDs(h, perdure.InstanceFilter{}) {
				snapshot = append(snapshot, h.GetInstance(id), testbed.NewResult(h.Client.History(h.Ctx, id)).Must(h))
			}
			return snapshot
		}
		before := takeSnapshot()
		o.isOver.Store(true)
		testbed.AssertErrorIs(h, h.Client.Rewind(h.Ctx, run.ID(), ""), perdure.ErrWrongStatus, c.reason)
		testbed.AssertEqual(h, takeSnapshot(), before)
		testbed.AssertEqual(h, len(o.callsAfterRewind.GetAll()), 0)
	})
}
