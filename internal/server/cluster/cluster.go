// Package cluster makes one service of the nodes on a shared store. It renews the
// node's lease, balances the partitions, and forwards each request to its owner.
//
// The store is the only coordinator. A node's view of the others decides only where
// it sends a request: the store rejects a commit under an expired lease, and a node
// rejects requests for partitions that it does not own.
//
// The decisions are in four types without goroutines, clocks or I/O: [LeaseState], [View],
// [ForwardedCall] and [CreditPool]. [Cluster] drives them in production, and test/simulation in simulated time.
package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	// A shutdown must hand over its partitions within a second. Tasks that outlast drainTimeout run again.
	drainTimeout = 500 * time.Millisecond
	// leaveTimeout bounds the removal of the member and the notification of its peers.
	leaveTimeout = 2 * time.Second
)

// Cluster is one node's membership in a cluster. It is safe for concurrent use.
type Cluster struct {
	store        storage.Shared
	log          *slog.Logger
	clock        storeClock
	leaseManager *leaseManager
	eventLoop    *eventloop.Runner

	view   atomic.Pointer[publishedView]
	mu     sync.Mutex // serializes writes to view, and guards routes
	routes map[*route]struct{}

	heartbeatRequests chan struct{}
	heartbeats        sync.WaitGroup

	ctx       context.Context // ends when the node has stopped
	cancel    context.CancelFunc
	isLeaving atomic.Bool
}

// Join adds the node to the cluster and starts its event loop. The node gets its partitions at the next rebalance.
func Join(store storage.Shared, config Config, loopConfig eventloop.Config) (*Cluster, error) {
	self, err := buildMember(store, config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		store:             store,
		log:               loopConfig.Log,
		routes:            map[*route]struct{}{},
		heartbeatRequests: make(chan struct{}, 1),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.leaseManager = &leaseManager{cluster: c, state: NewLeaseState(self, store.Partitions())}
	c.view.Store(&publishedView{View: NewView(store.Partitions()), replaced: make(chan struct{})})

	if err = c.prepareJoin(self); err == nil {
		c.eventLoop, err = eventloop.Start(store, c.leaseManager, c.clock.now, loopConfig)
	}
	if err != nil {
		c.cancel()
		return nil, err
	}
	c.heartbeats.Go(c.runHeartbeats)
	return c, nil
}

// EventLoop returns the node's event loop.
func (c *Cluster) EventLoop() *eventloop.Runner { return c.eventLoop }

// IsLeader reports whether this node owns partition 0, and so runs the store-wide
// maintenance. During a handover or a takeover there can be two leaders, or none.
func (c *Cluster) IsLeader() bool {
	view := c.view.Load()
	return view.owners[0] == view.self.Incarnation
}

// Drain stops dispatching from this node and to its workers, and waits up to 500 ms for the tasks in flight.
func (c *Cluster) Drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	c.isLeaving.Store(true)
	var drainedWorkers []<-chan struct{}
	for _, r := range c.getRoutes() {
		drainedWorkers = append(drainedWorkers, r.drainWorkers()...)
	}
	c.eventLoop.Drain(ctx)
	for _, drained := range drainedWorkers {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}

// Stop makes the last commit, releases the node's partitions and notifies its peers.
// If the store is unreachable, the partitions are released when the lease expires.
func (c *Cluster) Stop() {
	c.isLeaving.Store(true)
	abortTimer := time.AfterFunc(storage.LeaseTime, c.cancel)
	defer abortTimer.Stop()
	c.eventLoop.Stop()

	ctx, cancel := context.WithTimeout(c.ctx, leaveTimeout)
	defer cancel()
	if err := c.store.RemoveMember(ctx, c.leaseManager.getMember().Name); err != nil {
		c.log.Warn("failed to release partitions; peers take them over when the lease expires", "cause", err)
	}
	c.announceDeparture(ctx)
	c.cancel()
	c.heartbeats.Wait()
}
