package node

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

func init() {
	handlers.Register(handleGetWaits)
}

func handleGetWaits(c requestContext, call *protocol.Request_GetWaits) (protocol.ReplyBody, error) {
	return c.getWaits(c.ctx, statemachine.Ref{Hub: c.hub, ID: call.GetWaits.InstanceId})
}

// getWaits reports what a run or entity is waiting for, and why its tasks are not being dispatched.
func (n *Node) getWaits(ctx context.Context, ref statemachine.Ref) (protocol.ReplyBody, error) {
	var report query.WaitReport
	err := n.reader.runQuery(ctx, func(view query.View) (err error) {
		report, err = view.GetWaits(ref)
		return err
	})
	if err == nil {
		err = n.loop.AnnotateWaits(ctx, report.Queues)
	}
	if err == nil && n.cluster != nil && len(report.Queues) > 0 {
		err = n.annotateRateLimits(ctx, ref.Hub, report.Queues)
	}
	if err != nil {
		return nil, err
	}
	return &protocol.Reply_Waits{Waits: report.Waits}, nil
}

// annotateRateLimits queries all nodes, since a rate-limited activity is queued in its limit's partition.
func (n *Node) annotateRateLimits(ctx context.Context, hub string, waits map[*protocol.Wait]statemachine.Queue) error {
	overview, err := n.Overview(ctx, hub)
	for wait, id := range waits {
		for _, q := range overview.Queues {
			if q.Queue == id && q.RateLimit != "" {
				wait.RateLimit, wait.Until = q.RateLimit, timestamppb.New(q.Until)
			}
		}
	}
	return err
}
