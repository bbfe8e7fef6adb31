package node

import (
	"context"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// requestContext is the argument that a handler receives with its call.
type requestContext struct {
	*Node
	ctx       context.Context
	hub       string
	requestID string
}

// handlers run the requests that would block the event loop, or that span nodes.
var handlers = protocol.NewHandlers[requestContext](protocol.ExecuteInNode)

func isExecutedInNode(r *protocol.Request) bool {
	return r.Command().Executor == protocol.ExecuteInNode
}

func (n *Node) execute(ctx context.Context, hub string, r *protocol.Request) (protocol.ReplyBody, error) {
	return handlers.Handle(requestContext{Node: n, ctx: ctx, hub: hub, requestID: r.RequestId}, r.Call)
}
