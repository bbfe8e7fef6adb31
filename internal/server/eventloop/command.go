package eventloop

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Caller is a source of requests, and the receiver of their replies. It must be comparable.
type Caller interface {
	Origin() Origin
	// Deliver must not block. After a failure a request may be answered twice.
	Deliver(*protocol.Reply)
	// IsStalled reports whether the caller is too far behind in reading its replies to receive more tasks.
	IsStalled() bool
}

// Origin is what a loop must know about a caller.
type Origin struct {
	Hub string
	// Incarnation is set for requests from another node. They apply only in that incarnation
	// of this node, or a sender that resumes after a long pause could replay a stale request.
	Incarnation uint64
}

// Command is one input of a loop.
type Command struct {
	From     Caller
	Requests []*protocol.Request
	// Disconnects ends the caller's waits and subscriptions.
	Disconnects bool
	// OutboxChanged says that another node has written outbox messages for this one.
	OutboxChanged bool

	action func(*Loop) // runs on the loop's goroutine, before Requests
}

// NewRebalanceCommand returns the command that makes the loop reassign its lease to these partitions.
func NewRebalanceCommand(partitions []int) Command {
	return Command{action: func(l *Loop) { l.scheduleRebalance(partitions) }}
}

// NewLeaseCheckCommand returns the command with which an idle loop detects that its lease has
// expired, and finds outbox messages whose notification was lost.
func NewLeaseCheckCommand() Command {
	hello := protocol.NewHelloRequest()
	hello.Id = 1
	return Command{From: discardingCaller{}, Requests: []*protocol.Request{hello}}
}

// discardingCaller ignores its replies.
type discardingCaller struct{}

func (discardingCaller) Origin() Origin          { return Origin{Hub: protocol.DefaultHub} }
func (discardingCaller) IsStalled() bool         { return false }
func (discardingCaller) Deliver(*protocol.Reply) {}
