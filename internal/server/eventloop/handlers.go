package eventloop

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// requestContext is the argument that a handler receives with its call.
type requestContext struct {
	*Loop
	from    Caller
	hub     string
	request *protocol.Request
}

var handlers = protocol.NewHandlers[requestContext](protocol.ExecuteInEventLoop)

func init() {
	handlers.Register(handleHello)
	handlers.Register(handleCancel)
	handlers.Register(handleAwaitStart)
	handlers.Register(handleAwaitEnd)
	handlers.Register(handleCallEntity)
}

func handleHello(c requestContext, _ *protocol.Request_Hello) (protocol.ReplyBody, error) {
	return &protocol.Reply_ServerInfo{ServerInfo: &protocol.ServerInfo{
		MaxMessageBytes: int64(c.config.Limits.MessageBytes),
		DedupWindow:     durationpb.New(c.config.DedupWindow),
	}}, nil
}

func handleCancel(c requestContext, call *protocol.Request_Cancel) (protocol.ReplyBody, error) {
	c.cancelWait(c.from, call.Cancel)
	return nil, nil
}

func handleAwaitStart(c requestContext, call *protocol.Request_AwaitStart) (protocol.ReplyBody, error) {
	return c.awaitRun(call.AwaitStart, false)
}

func handleAwaitEnd(c requestContext, call *protocol.Request_AwaitEnd) (protocol.ReplyBody, error) {
	return c.awaitRun(call.AwaitEnd, true)
}

func handleCallEntity(c requestContext, _ *protocol.Request_CallEntity) (protocol.ReplyBody, error) {
	if err := c.waits.checkAdmission(c.from, c.request.Id); err != nil { // a call that is rejected must not run
		return nil, err
	}
	id, outcome, err := c.machine.Call(c.hub, c.request)
	if outcome == nil && err == nil {
		c.deferredReply = &wait{topic: topic{CallID: id}}
	}
	return &protocol.Reply_Outcome{Outcome: outcome}, err
}

func (c requestContext) awaitRun(r *protocol.GetInstanceRequest, untilEnd bool) (protocol.ReplyBody, error) {
	body, err := c.machine.Await(c.hub, r, untilEnd)
	if body == nil && err == nil {
		ref := statemachine.Ref{Hub: c.hub, ID: r.InstanceId}
		c.deferredReply = &wait{topic: newRunTopic(ref, untilEnd), request: r}
	}
	return body, err
}
