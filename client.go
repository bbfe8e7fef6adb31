package perdure

import (
	"context"
	"log/slog"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/tracing"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Client is a connection to an engine. It is safe for concurrent use, and one is enough for a process:
// concurrent calls share messages and commits.
//
// A call that returns nil is durable. While the engine is unavailable, a call retries until its context ends; on
// Perdure it still applies only once. If the context ends first, the call may or may not have applied. The same
// holds for [ErrOutcomeUnknown], which a call returns shortly before the server's deduplication window ends.
type Client struct {
	conn   transport.Conn
	log    *slog.Logger
	tracer tracing.Tracer
	relay  callRelay
}

// Close closes the connection, and fails the calls in progress with [ErrClosed]. Stop the client's workers
// first.
func (c *Client) Close() error {
	c.relay.close()
	c.conn.Close()
	return nil
}

func (c *Client) sendRequest(ctx context.Context, requestID string, call protocol.Call) (*protocol.Reply, error) {
	reply, err := transport.Retry(ctx, c.conn, &protocol.Request{RequestId: requestID, Call: call})
	return reply, toSDKError(err)
}

// sendIdempotent sends a call that is safe to repeat, without a request id.
func (c *Client) sendIdempotent(ctx context.Context, call protocol.Call) (*protocol.Reply, error) {
	return c.sendRequest(ctx, "", call)
}

// sendDeduplicated sends call with a new request id, so that the engine applies it once despite retries.
func (c *Client) sendDeduplicated(ctx context.Context, call protocol.Call) error {
	_, err := c.sendRequest(ctx, newID(), call)
	return err
}

// getRequestID derives the id from the idempotency key in s, or generates one. It also returns s.err.
func (c *Client) getRequestID(s callSettings, d *declaration) (string, error) {
	switch {
	case s.err != nil:
		return "", s.err
	case s.idempotencyKey == "":
		return newID(), nil
	case !c.conn.SupportsExtensions():
		return "", newUnsupportedError("idempotency keys")
	default:
		return protocol.DeriveRequestID(d.name, s.idempotencyKey), nil
	}
}

// newID returns a time-ordered UUID, so that the engine's writes of these ids are appends.
func newID() string { return uuid.Must(uuid.NewV7()).String() }
