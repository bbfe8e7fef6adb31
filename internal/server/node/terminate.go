package node

import (
	"context"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

func init() {
	handlers.Register(handleForceTerminate)
}

func handleForceTerminate(c requestContext, call *protocol.Request_ForceTerminate) (protocol.ReplyBody, error) {
	return c.forceTerminate(c.ctx, c.hub, call.ForceTerminate)
}

// forceTerminate sends one request for each run, since they can be on different nodes.
func (n *Node) forceTerminate(
	ctx context.Context, hub string, r *protocol.SkipGracefulOrchestrationTerminationsRequest,
) (protocol.ReplyBody, error) {
	if err := statemachine.CheckBatch(r.InstanceBatch); err != nil {
		return nil, err
	}
	skipped := new(protocol.SkipGracefulOrchestrationTerminationsResponse)
	var requests []*protocol.Request
	for _, id := range r.InstanceBatch.GetInstanceIds() {
		control := &protocol.RunControlRequest{InstanceId: id, Reason: r.Reason}
		call := &protocol.Request_ForceTerminateOne{ForceTerminateOne: control}
		requests = append(requests, &protocol.Request{Call: call})
	}
	err := callInBatches(ctx, n.backend, hub, requests, func(reply *protocol.Reply) {
		ids := reply.GetSkipped().UnterminatedInstanceIds
		skipped.UnterminatedInstanceIds = append(skipped.UnterminatedInstanceIds, ids...)
	})
	return &protocol.Reply_Skipped{Skipped: skipped}, err
}
