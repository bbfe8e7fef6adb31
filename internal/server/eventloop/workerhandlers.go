package eventloop

import "github.com/perdure-dev/perdure/internal/protocol"

func init() {
	handlers.Register(handleCompleteOrchestrationTask)
	handlers.Register(handleCompleteActivity)
	handlers.Register(handleCompleteBatch)
	handlers.Register(handleAbandonOrchestrationTask)
	handlers.Register(handleAbandonActivity)
	handlers.Register(handleAbandonBatch)
	handlers.Register(handleOversized)
	handlers.Register(handleSubscribe)
	handlers.Register(handleDrain)
	handlers.Register(handleGrantCredits)
}

func handleCompleteOrchestrationTask(
	c requestContext, call *protocol.Request_CompleteOrchestrationTask,
) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.CompleteOrchestrationTask(c.hub, call.CompleteOrchestrationTask)
}

func handleCompleteActivity(c requestContext, call *protocol.Request_CompleteActivity) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.CompleteActivity(c.hub, call.CompleteActivity)
}

func handleCompleteBatch(c requestContext, call *protocol.Request_CompleteBatch) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.CompleteBatch(c.hub, call.CompleteBatch)
}

func handleAbandonOrchestrationTask(
	c requestContext, call *protocol.Request_AbandonOrchestrationTask,
) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.Abandon(c.hub, call.AbandonOrchestrationTask)
}

func handleAbandonActivity(c requestContext, call *protocol.Request_AbandonActivity) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.Abandon(c.hub, call.AbandonActivity)
}

func handleAbandonBatch(c requestContext, call *protocol.Request_AbandonBatch) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.Abandon(c.hub, call.AbandonBatch)
}

func handleOversized(c requestContext, call *protocol.Request_Oversized) (protocol.ReplyBody, error) {
	return nil, c.dispatcher.RejectOversized(c.hub, call.Oversized)
}

func handleSubscribe(c requestContext, _ *protocol.Request_Subscribe) (protocol.ReplyBody, error) {
	c.deferredReply = new(wait)
	return nil, nil
}

func handleDrain(c requestContext, call *protocol.Request_Drain) (protocol.ReplyBody, error) {
	if w := c.waits.findWait(c.from, call.Drain); w != nil && w.worker != nil {
		c.dispatcher.Drain(w.worker)
	}
	return nil, nil
}

func handleGrantCredits(c requestContext, call *protocol.Request_GrantCredits) (protocol.ReplyBody, error) {
	if w := c.waits.findWait(c.from, call.GrantCredits.GetSubscription()); w != nil && w.worker != nil {
		c.dispatcher.GrantCredits(w.worker, call.GrantCredits)
	}
	return nil, nil
}
