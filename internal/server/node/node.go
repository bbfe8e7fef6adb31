// Package node is the engine as the API servers see it. It routes each request to the event loop
// that owns its target, and runs queries and multi-step commands itself, outside that loop.
package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Node is a running engine. It is safe for concurrent use.
type Node struct {
	config  Config
	loop    *eventloop.Runner
	cluster *cluster.Cluster // nil on an exclusive store
	backend backend
	reader  storeReader
	purger  purger

	ctx        context.Context // ends when the node closes
	cancel     context.CancelFunc
	background sync.WaitGroup
	closeOnce  func() error
}

// Start runs an engine on an exclusive store, which it closes when it stops or fails to start.
func Start(s storage.Store, config Config) (*Node, error) {
	config = config.withDefaults()
	loop, err := eventloop.Start(s, eventloop.ExclusiveLeaseManager{Store: s}, time.Now, config.toLoopConfig())
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	n := &Node{config: config, loop: loop, backend: loop}
	n.finishStartup(s)
	return n, nil
}

// Join runs one node of the cluster on a shared store, which it closes when it stops or fails to start.
// A gRPC server at the node's address must be given to RegisterPeerService.
func Join(s storage.Shared, config Config, clusterConfig cluster.Config) (*Node, error) {
	config = config.withDefaults()
	const maxIDChars = 512 // of up to four bytes, in keys of up to storage.MaxKeyBytes
	if max(config.Limits.InstanceIDChars, config.Limits.EntityIDChars) > maxIDChars {
		err := fmt.Errorf("on PostgreSQL the limits on ids can be at most %d characters", maxIDChars)
		return nil, errors.Join(err, s.Close())
	}
	c, err := cluster.Join(s, clusterConfig, config.toLoopConfig())
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	n := &Node{config: config, loop: c.EventLoop(), cluster: c, backend: c}
	n.finishStartup(s)
	return n, nil
}

// finishStartup wires n's components, starts its retention sweepers, and makes Close close s.
func (n *Node) finishStartup(s io.Closer) {
	n.reader = storeReader{loop: n.loop, cluster: n.cluster}
	n.purger = purger{backend: n.backend, reader: n.reader}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.closeOnce = sync.OnceValue(func() error {
		n.backend.Stop()
		n.cancel()
		n.background.Wait()
		return s.Close()
	})
	for status, retention := range n.config.Retain {
		sweeper := retentionSweeper{
			status:    status,
			retention: retention,
			reader:    n.reader,
			purger:    n.purger,
			log:       n.config.Log,
		}
		n.background.Go(func() { sweeper.sweepUntilDone(n.ctx) })
	}
}

// RegisterPeerService lets the other nodes of a cluster, if there is one, call this one.
func (n *Node) RegisterPeerService(server *grpc.Server) {
	if n.cluster != nil {
		n.cluster.Register(server)
	}
}

// Limits returns the effective limits, with defaults applied.
func (n *Node) Limits() protocol.Limits { return n.config.Limits }

// Err returns nil while requests can be served, and otherwise the reason.
func (n *Node) Err() error { return n.loop.Err() }

// Drain stops dispatching, and waits until no task is in flight, or ctx ends.
func (n *Node) Drain(ctx context.Context) { n.backend.Drain(ctx) }

// Close commits what was submitted, ends all sessions and closes the store.
func (n *Node) Close() error { return n.closeOnce() }

// Do executes one request. hub must come from [NormalizeHub]. A rejection is a protocol.Error.
func (n *Node) Do(ctx context.Context, hub string, r *protocol.Request) (*protocol.Reply, error) {
	if isExecutedInNode(r) {
		body, err := n.execute(ctx, hub, r)
		return &protocol.Reply{Answer: body}, err
	}
	replies, err := n.backend.Call(ctx, hub, r)
	if err != nil {
		return nil, err
	}
	return replies[0], replies[0].Err()
}
