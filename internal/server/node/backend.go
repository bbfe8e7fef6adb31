package node

import (
	"context"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

// backend applies requests on any partition of the store. It is the local event loop, or the cluster.
type backend interface {
	Call(ctx context.Context, hub string, requests ...*protocol.Request) ([]*protocol.Reply, error)
	Connect(*eventloop.Session) eventloop.Route
	Drain(context.Context)
	Stop()
}

// callInBatches applies requests in small batches, so that they do not delay
// other work, and passes each reply to visit. It stops at the first rejection.
func callInBatches(
	ctx context.Context, b backend, hub string, requests []*protocol.Request, visit func(*protocol.Reply),
) error {
	const batchSize = 128
	for batch := range slices.Chunk(requests, batchSize) {
		replies, err := b.Call(ctx, hub, batch...)
		if err != nil {
			return err
		}
		for _, reply := range replies {
			if err := reply.Err(); err != nil {
				return err
			}
			visit(reply)
		}
	}
	return nil
}
