package integration

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// replyDroppingEngine applies every request, but breaks the stream in place of the reply to a signal before dropUntil.
type replyDroppingEngine struct {
	perdure.Engine
	dropUntil time.Time
}

func (e replyDroppingEngine) Link(ctx context.Context, hub string) (transport.Pipe, error) {
	pipe, err := e.Engine.Link(ctx, hub)
	return &replyDroppingPipe{Pipe: pipe, dropUntil: e.dropUntil}, err
}

type replyDroppingPipe struct {
	transport.Pipe
	dropUntil time.Time
	hasSignal testbed.Recorder[bool]
}

func (p *replyDroppingPipe) Send(requests []*protocol.Request) error {
	p.hasSignal.Add(slices.ContainsFunc(requests, func(request *protocol.Request) bool {
		return request.GetSignal() != nil
	}))
	return p.Pipe.Send(requests)
}

func (p *replyDroppingPipe) Recv() ([]*protocol.Reply, error) {
	replies, err := p.Pipe.Recv()
	if slices.Contains(p.hasSignal.GetAll(), true) && time.Now().Before(p.dropUntil) {
		return nil, protocol.NewError(protocol.CodeUnavailable, "the reply was dropped")
	}
	return replies, err
}

func TestClientStopsRetryingBeforeTheDeduplicationWindowEnds(t *testing.T) {
	const window = time.Minute
	simulateWithConfig(t, node.Config{DedupWindow: window}, func(h *testbed.Harness) {
		h.Deploy()
		signalDuringOutage := func(outage time.Duration) error {
			client := testbed.NewResult(perdure.Embed(replyDroppingEngine{
				Engine: h.Fixture, dropUntil: time.Now().Add(outage),
			})).Must(h)
			defer client.Close()
			return perdure.Signal(h.Ctx, client, Deposit, alice, 1)
		}
		h.Must(signalDuringOutage(window / 2))
		h.Call(Deposit, alice, 0).AssertValue(h, 1)

		startTime := time.Now()
		testbed.AssertErrorIs(h, signalDuringOutage(time.Hour), perdure.ErrOutcomeUnknown, "the reply was dropped")
		testbed.AssertEqual(h, time.Since(startTime), window*3/4)
		h.Call(Deposit, alice, 0).AssertValue(h, 2)
	})
}
