package cli

import (
	"context"
	"errors"
	"iter"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// listPageSize is the number of runs or entities that one list request fetches.
const listPageSize = 500

// client sends the calls that package model builds. It does not use the SDK, which requires every
// payload to be JSON. All its requests are retried while the server is unavailable.
type client struct {
	ctx  context.Context
	conn transport.Conn
	hub  string
}

// sendWithID sends a call that the server deduplicates by requestID.
func (c *client) sendWithID(requestID string, call protocol.Call) (*protocol.Reply, error) {
	return transport.Retry(c.ctx, c.conn, &protocol.Request{RequestId: requestID, Call: call})
}

// sendOnce sends a call under a new request id, so that it applies once even if it is retried.
func (c *client) sendOnce(call protocol.Call) (*protocol.Reply, error) {
	return c.sendWithID(newRequestID(), call)
}

// sendIdempotent sends a call that is safe to repeat: a read, or one that contains its own request id.
func (c *client) sendIdempotent(call protocol.Call) (*protocol.Reply, error) {
	return c.sendWithID("", call)
}

// isUnsupported reports whether err means that the server lacks one of Perdure's extensions.
func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || protocol.GetCode(err) == protocol.CodeUnimplemented
}

// paginate calls fetchPage as the consumer needs rows, until the next cursor is empty. An error ends the
// sequence.
func paginate[T any](fetchPage func(cursor string) (rows []T, nextCursor string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			rows, nextCursor, err := fetchPage(cursor)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			if nextCursor == "" {
				return
			}
			cursor = nextCursor
		}
	}
}

func newRequestID() string { return uuid.Must(uuid.NewV7()).String() }

type idempotencyKeyFlag struct {
	IdempotencyKey nonEmptyString `placeholder:"KEY" help:"Apply once, however often it is sent with this key within the server's dedup window."`
}

// getRequestID returns a new id if the flag is absent. Otherwise it derives the id from the key and from
// name, the name of the orchestration, event or operation.
func (f idempotencyKeyFlag) getRequestID(name string) string {
	if f.IdempotencyKey == "" {
		return newRequestID()
	}
	return protocol.DeriveRequestID(name, string(f.IdempotencyKey))
}
