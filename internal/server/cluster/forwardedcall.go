package cluster

import (
	"errors"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// A call is retried throughout a handover or a takeover, because Microsoft's clients
// do not retry. RetryInterval times maxRetries exceeds storage.LeaseTime.
const (
	// RetryInterval is the longest wait between two attempts of a [ForwardedCall]. A new [View] ends it early.
	RetryInterval = 50 * time.Millisecond
	maxRetries    = 300
)

// ForwardedCall is the retry state of a unary call, whose requests may belong to several nodes. It does no I/O.
// Only BuildAttempt and RecordReplies are safe for concurrent use, with disjoint indexes.
type ForwardedCall struct {
	requests   []*protocol.Request
	replies    []*protocol.Reply
	retryCount int
}

// NewForwardedCall returns a call whose requests are all pending.
func NewForwardedCall(requests ...*protocol.Request) *ForwardedCall {
	return &ForwardedCall{requests: requests, replies: make([]*protocol.Reply, len(requests))}
}

// GetPendingIndexes returns the indexes of the requests that the next attempt must send.
func (c *ForwardedCall) GetPendingIndexes() (indexes []int) {
	for index, reply := range c.replies {
		if reply == nil || isRetryable(c.requests[index], reply) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// isRetryable is false for a request that may have been applied, and that a retry would apply again.
func isRetryable(request *protocol.Request, reply *protocol.Reply) bool {
	if reply.Code != uint32(protocol.CodeUnavailable) {
		return false
	}
	isIdempotent := request.IsRead() || request.GetTaskToken() != "" || request.DeduplicationID() != ""
	return isIdempotent || errors.Is(reply.Err(), eventloop.ErrMoved)
}

// BuildAttempt returns copies of the requests at indexes, because an event loop may still hold the previous attempt.
func (c *ForwardedCall) BuildAttempt(indexes []int) []*protocol.Request {
	batch := make([]*protocol.Request, len(indexes))
	for i, index := range indexes {
		request := c.requests[index]
		batch[i] = &protocol.Request{Id: 1, RequestId: request.RequestId, Call: request.Call}
	}
	return batch
}

// RecordReplies stores the replies to the requests at indexes. A non-nil err is the reply to each of them.
func (c *ForwardedCall) RecordReplies(indexes []int, replies []*protocol.Reply, err error) {
	for i, index := range indexes {
		if err != nil {
			c.replies[index] = protocol.NewReply(0, nil, err)
		} else {
			c.replies[index] = replies[i]
		}
	}
}

// BeginRetry follows each attempt, and reports whether to make another. loopErr is the error of the
// local event loop: a node that cannot serve fails the call, so that the client can try another node.
func (c *ForwardedCall) BeginRetry(loopErr error) bool {
	if loopErr != nil || c.isExhausted() || len(c.GetPendingIndexes()) == 0 {
		return false
	}
	c.retryCount++
	return true
}

func (c *ForwardedCall) isExhausted() bool { return c.retryCount == maxRetries }

// GetReplies returns the latest reply to each request, in order.
func (c *ForwardedCall) GetReplies() []*protocol.Reply { return c.replies }
