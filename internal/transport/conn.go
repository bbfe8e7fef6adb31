// Package transport is the connection between the SDK and an engine, over the stream, the Durable Task
// protocol or in process. It also has the parts of a gRPC server that all services share.
//
// The SDK and the embedded engine both import it, never each other.
package transport

import (
	"context"
	"errors"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ErrClosed means that the connection or the embedded engine is permanently closed.
var ErrClosed = errors.New("the client or its engine is closed")

// ErrOutcomeUnknown means that Retry stopped because another attempt could have applied the request twice.
var ErrOutcomeUnknown = errors.New("the outcome is unknown: the request may or may not have applied")

// Conn is safe for concurrent use, and reconnects on the first use after a connection failure.
type Conn interface {
	// Do makes one attempt at a request. A rejection is a protocol.Error.
	Do(ctx context.Context, r *protocol.Request) (*protocol.Reply, error)
	// Subscribe passes work to deliver, which must not block. ctx covers only the set-up.
	Subscribe(ctx context.Context, r *protocol.GetWorkItemsRequest, deliver func(*protocol.WorkItem)) (Subscription, error)
	// Report sends a worker's result, without waiting for it to be durable if it
	// need not. On the stream a result is lost only with its subscription.
	Report(r *protocol.Request) error
	// SupportsExtensions reports whether the server is Perdure, and so honours request ids.
	SupportsExtensions() bool
	// DedupWindow returns how long the server remembers a request id, or zero if it honours none.
	DedupWindow() time.Duration
	// IsSticky reports whether a worker can continue a cached execution without receiving its history.
	IsSticky() bool
	Close()
}

// Subscription is a worker's stream of tasks.
type Subscription interface {
	// Ended receives the cause when the subscription fails. Its in-flight tasks are then redelivered.
	Ended() <-chan error
	// Drain returns once deliver has been called for the last time.
	Drain(ctx context.Context)
	// Close releases the tasks that have no reported result, for redelivery.
	Close(ctx context.Context)
}

// Pipe carries batches of requests and replies. Send and Recv each have one caller.
type Pipe interface {
	// Send does not retain the slice.
	Send([]*protocol.Request) error
	// Recv waits for replies. The slice is valid until the next call.
	Recv() ([]*protocol.Reply, error)
	Close()
}

// Opener opens a pipe to a task hub.
type Opener func(ctx context.Context, hub string) (Pipe, error)
