package eventloop

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

func (l *Loop) applyCommands() {
	if l.lease.Assignment.IsShared() {
		for _, c := range l.commands {
			for _, r := range c.Requests {
				l.machine.PrefetchRequest(c.From.Origin().Hub, r)
			}
		}
	}
	for _, c := range l.commands {
		if c.action != nil {
			c.action(l)
		}
		for _, r := range c.Requests {
			if l.isMisrouted(c.From, r) {
				l.rejectRequest(c.From, r.Id, ErrMoved)
				continue
			}
			l.applyRequest(c.From, r)
			l.processEffects()
		}
		if c.Disconnects {
			for _, id := range l.waits.listRequestIDs(c.From) {
				l.cancelWait(c.From, id)
				l.processEffects()
			}
		}
	}
}

// isMisrouted reports whether r is addressed to another incarnation, or to a partition that this loop does not own.
func (l *Loop) isMisrouted(from Caller, r *protocol.Request) bool {
	if !l.lease.Assignment.IsShared() {
		return false
	}
	incarnation, id := from.Origin().Incarnation, r.GetTargetID()
	return (incarnation != 0 && incarnation != l.lease.Incarnation) || (id != "" && !l.machine.Owns(id))
}

func (l *Loop) applyRequest(from Caller, r *protocol.Request) {
	body, deferred, err := l.executeRequest(from, r)
	if r.Id == 0 {
		return
	}
	if deferred != nil {
		deferred.from = from
		deferred.id = r.Id
		if err = l.waits.addWait(deferred); err == nil {
			err = l.subscribeWorker(deferred, r.GetSubscribe())
		}
		if err == nil {
			return
		}
	}
	reply := protocol.NewReply(r.Id, body, err)
	if r.IsRead() {
		l.replyBuffer.addReadReply(from, reply)
	} else {
		l.replyBuffer.addReply(from, reply)
	}
}

// executeRequest runs the handler of r. deferred is set if the reply is not known yet.
func (l *Loop) executeRequest(from Caller, r *protocol.Request) (body protocol.ReplyBody, deferred *wait, err error) {
	hub := from.Origin().Hub
	if r.Command().Executor != protocol.ExecuteInEventLoop {
		body, err = l.machine.Apply(hub, r)
		return body, nil, err
	}
	l.deferredReply = nil
	body, err = handlers.Handle(requestContext{Loop: l, from: from, hub: hub, request: r}, r.Call)
	return body, l.deferredReply, err
}

// subscribeWorker adds the worker that r describes, if r is not nil.
func (l *Loop) subscribeWorker(w *wait, r *protocol.GetWorkItemsRequest) (err error) {
	if r == nil {
		return nil
	}
	w.worker, err = l.dispatcher.Subscribe(w.from.Origin().Hub, r, w.from.IsStalled, func(body protocol.ReplyBody) {
		reply := &protocol.Reply{Id: w.id, Answer: body}
		if item := reply.GetWork(); item == nil || item.RevokedToken != "" || item.GetOrchestratorRequest() != nil {
			w.from.Deliver(reply)
		} else {
			l.replyBuffer.addReply(w.from, reply)
		}
	})
	if err != nil {
		l.waits.removeWait(w)
	}
	return err
}

func (l *Loop) cancelWait(from Caller, id uint64) {
	if w := l.waits.findWait(from, id); w != nil {
		l.waits.removeWait(w)
		if w.worker != nil {
			l.dispatcher.Unsubscribe(w.worker)
		}
	}
}

// processEffects delivers the internal messages of the last command, and propagates its effects.
func (l *Loop) processEffects() {
	l.machine.DrainMessages(func(effects *statemachine.Effects) {
		for _, task := range effects.Ready {
			l.dispatcher.Add(task)
		}
		for _, change := range effects.StatusChanges {
			describe := func(w *wait) protocol.ReplyBody { return l.machine.Describe(change, w.request) }
			l.completeWaits(newRunTopic(change.Ref, false), describe)
			if change.Ended {
				l.completeWaits(newRunTopic(change.Ref, true), describe)
			}
		}
		for _, outcome := range effects.Outcomes {
			body := &protocol.Reply_Outcome{Outcome: outcome.Result}
			l.completeWaits(topic{CallID: outcome.CallID}, func(*wait) protocol.ReplyBody { return body })
		}
		for _, warning := range effects.Warnings {
			l.config.Log.Warn(warning.Text, "hub", warning.Hub, "id", warning.ID)
		}
	})
}

func (l *Loop) completeWaits(t topic, buildBody func(*wait) protocol.ReplyBody) {
	for w := l.waits.byTopic[t]; w != nil; w = l.waits.byTopic[t] {
		l.replyBuffer.addReply(w.from, protocol.NewReply(w.id, buildBody(w), nil))
		l.waits.removeWait(w)
	}
}

func (l *Loop) rejectRequest(to Caller, id uint64, err error) {
	if id != 0 {
		to.Deliver(protocol.NewReply(id, nil, err))
	}
}

// rejectAll replies with err to every request whose reply has not been released.
func (l *Loop) rejectAll(err error) {
	for _, pending := range l.replyBuffer.replies {
		l.rejectRequest(pending.to, pending.reply.Id, err)
	}
	for _, c := range l.commands {
		for _, r := range c.Requests {
			l.rejectRequest(c.From, r.Id, err)
		}
	}
	for _, w := range l.waits.listWaits() {
		l.rejectRequest(w.from, w.id, err)
	}
	l.replyBuffer.replies = resetSlice(l.replyBuffer.replies)
	l.commands = nil
	l.waits = newWaitTable()
}
