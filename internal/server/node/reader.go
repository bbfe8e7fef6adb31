package node

import (
	"context"

	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

// storeReader runs queries over the whole store, outside the event loop.
type storeReader struct {
	loop    *eventloop.Runner
	cluster *cluster.Cluster // nil on an exclusive store
}

// runQuery calls read with a view of the store. In a cluster it first flushes the
// outboxes, so that the view includes the effects of messages between nodes.
func (r storeReader) runQuery(ctx context.Context, read func(query.View) error) error {
	if r.cluster != nil {
		r.cluster.FlushOutboxes(ctx)
	}
	return r.loop.Read(ctx, read)
}

// listHubs lists the task hubs that hold a run or an entity.
func (r storeReader) listHubs(ctx context.Context) (hubs []string, err error) {
	err = r.loop.Read(ctx, func(view query.View) error {
		hubs = view.ListHubs()
		return nil
	})
	return hubs, err
}
