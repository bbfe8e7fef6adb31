package node

import (
	"context"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

// Overview holds the counters, workers and queues of the whole engine.
type Overview struct {
	eventloop.Overview
	// Nodes is empty without a cluster.
	Nodes []cluster.Node
}

// Overview describes one hub, or eventloop.AllHubs, over all nodes.
func (n *Node) Overview(ctx context.Context, hub string) (o Overview, err error) {
	if n.cluster == nil {
		o.Overview, err = n.loop.Overview(ctx, hub)
	} else {
		o.Overview, o.Nodes, err = n.cluster.Overview(ctx, hub)
	}
	return o, err
}

// LocalOverview describes all hubs on this node alone, so that the metrics of several nodes add up.
func (n *Node) LocalOverview(ctx context.Context) (eventloop.Overview, error) {
	return n.loop.Overview(ctx, eventloop.AllHubs)
}

// GetStoreCounts returns the store's counters. It does not block, even while the store fails.
func (n *Node) GetStoreCounts() eventloop.StoreCounts { return n.loop.GetStoreCounts() }

// ListHubs lists the task hubs that hold a run or an entity.
func (n *Node) ListHubs(ctx context.Context) ([]string, error) {
	return n.reader.listHubs(ctx)
}

// GetEntityBacklog returns an entity's current task, its lock holder and the head of its queue.
func (n *Node) GetEntityBacklog(ctx context.Context, hub, id string) (backlog query.EntityBacklog, err error) {
	err = n.reader.runQuery(ctx, func(view query.View) (err error) {
		backlog, err = view.GetEntityBacklog(hub, id)
		return err
	})
	if err == nil && backlog.Work != nil {
		err = n.loop.AnnotateWaits(ctx, map[*protocol.Wait]statemachine.Queue{backlog.Work: backlog.Queue})
	}
	if err != nil {
		return query.EntityBacklog{}, err
	}
	return backlog, nil
}

// Backup visits every key of every hub, in order, from one snapshot.
// The slices are valid only during a call. The backup is valid only if Backup
// returns nil, which it does once all the visited data is durable.
func (n *Node) Backup(ctx context.Context, visit func(key, value []byte) error) error {
	return n.loop.Read(ctx, func(view query.View) error { return view.ScanAll(visit) })
}
