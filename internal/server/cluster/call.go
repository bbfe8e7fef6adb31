package cluster

import (
	"context"
	"errors"
	"sync"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

// Call sends requests to their owners, and returns the replies in order. It retries during a handover or a takeover.
func (c *Cluster) Call(ctx context.Context, hub string, requests ...*protocol.Request) ([]*protocol.Reply, error) {
	call := NewForwardedCall(requests...)
	for {
		view := c.view.Load()
		indexesByPeer := map[*peer][]int{}
		for _, index := range call.GetPendingIndexes() {
			view = c.refreshView(ctx, dispatch.ParseIncarnation(requests[index].GetTaskToken()))
			destination := view.choosePeer(requests[index])
			indexesByPeer[destination] = append(indexesByPeer[destination], index)
		}
		c.sendAttempt(ctx, hub, call, indexesByPeer)
		if err := ctx.Err(); err != nil {
			return nil, protocol.NewContextError(err)
		}
		if !call.BeginRetry(c.eventLoop.Err()) {
			if call.isExhausted() {
				reportUnreachableOwners(call.GetReplies(), indexesByPeer)
			}
			return call.GetReplies(), nil
		}
		c.waitForNextView(ctx, view, RetryInterval)
	}
}

// reportUnreachableOwners replaces each ErrMoved with an error that names the peer. No handover outlasts all retries.
func reportUnreachableOwners(replies []*protocol.Reply, indexesByPeer map[*peer][]int) {
	for owner, indexes := range indexesByPeer {
		for _, index := range indexes {
			if owner != nil && errors.Is(replies[index].Err(), eventloop.ErrMoved) {
				err := owner.wrapError(errors.New("check the address that it advertises"))
				replies[index] = protocol.NewReply(0, nil, err)
			}
		}
	}
}

// FlushOutboxes returns once every node that replies within [HeartbeatInterval] has received
// all earlier outbox messages, so that a query finds what a direct read would.
func (c *Cluster) FlushOutboxes(ctx context.Context) {
	view := c.view.Load()
	if len(view.peers) == 0 {
		return
	}
	hasMessages := false
	err := kv.Guard(func() { hasMessages = query.NewView(c.store, c.clock.now()).HasOutboxMessages() })
	if err != nil || !hasMessages {
		return // the query reports the same store error
	}
	ctx, cancel := context.WithTimeout(ctx, HeartbeatInterval)
	defer cancel()
	indexesByPeer := map[*peer][]int{nil: {0}}
	hellos := []*protocol.Request{protocol.NewHelloRequest()}
	for _, p := range view.peers {
		indexesByPeer[p] = []int{len(hellos)}
		hellos = append(hellos, protocol.NewHelloRequest())
	}
	c.sendAttempt(ctx, protocol.DefaultHub, NewForwardedCall(hellos...), indexesByPeer)
}

// sendAttempt calls the nodes concurrently, and records their replies in call. The nil peer is this node.
func (c *Cluster) sendAttempt(ctx context.Context, hub string, call *ForwardedCall, indexesByPeer map[*peer][]int) {
	var senders sync.WaitGroup
	for destination, indexes := range indexesByPeer {
		send := func() {
			replies, err := c.callNode(ctx, hub, destination, call.BuildAttempt(indexes))
			call.RecordReplies(indexes, replies, err)
		}
		if len(indexesByPeer) == 1 {
			send()
		} else {
			senders.Go(send)
		}
	}
	senders.Wait()
}

func (c *Cluster) callNode(
	ctx context.Context, hub string, to *peer, requests []*protocol.Request,
) ([]*protocol.Reply, error) {
	if to == nil {
		return c.callLocal(ctx, eventloop.Origin{Hub: hub}, requests)
	}
	if !to.conn.WaitReady(ctx, RetryInterval) { // nothing has been sent, so a retry is safe
		return nil, eventloop.ErrMoved
	}
	var response protocol.Replies
	err := to.conn.Call(ctx, callMethod, hub, &protocol.Requests{Requests: requests}, &response)
	return response.Replies, to.wrapError(err)
}

func (c *Cluster) callLocal(
	ctx context.Context, origin eventloop.Origin, requests []*protocol.Request,
) ([]*protocol.Reply, error) {
	var replies []*protocol.Reply
	err := c.eventLoop.Err() // an event loop that is reconnecting to its store would block the caller for a lease or two
	if err == nil {
		replies, err = c.eventLoop.CallFrom(ctx, origin, requests)
	}
	if errors.Is(err, eventloop.ErrStopped) { // the requests were not queued
		err = eventloop.ErrMoved
	}
	return replies, err
}

// wrapError maps a failure between nodes to CodeUnavailable, so that it does not read as a rejection of the request.
func (p *peer) wrapError(err error) error {
	if err == nil || errors.Is(err, eventloop.ErrMoved) {
		return err
	}
	return protocol.Errorf(protocol.CodeUnavailable, "node %s is unreachable: %s", p.address, err.Error())
}
