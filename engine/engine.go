// Package engine runs Perdure inside your own process, on a local directory or on
// PostgreSQL. The SDK talks to it without a socket:
//
//	eng, err := engine.Open("perdure-data")
//	...
//	defer eng.Close()
//	client, err := perdure.Embed(eng)
//
// The store has the same format as that of `perdure serve`, so a program can
// move from one to the other. Only one process can have a directory open at a time.
// All that open the same PostgreSQL URL, servers too, form one cluster.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/perdure-dev/perdure/internal/server/api/grpcapi"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Engine is a running engine. It is safe for concurrent use.
type Engine struct {
	node       *node.Node
	peerServer *grpc.Server // nil for a local store
	closed     atomic.Bool
}

// Open starts an engine on location, which is a directory or a postgres:// URL. A missing or empty directory is
// initialized as a store. A directory that contains other files, or is in use, is rejected and not modified. On
// PostgreSQL the engine also listens on a port for other nodes: see [Cluster].
func Open(location string, options ...Option) (*Engine, error) {
	var s settings
	for _, option := range options {
		option(&s)
	}
	store := boot.Store{Location: location, Partitions: s.cluster.Partitions}
	_, _, err := cluster.ParseAdvertised(s.cluster.Advertise)
	if err := errors.Join(s.Check(), store.Check(), err); err != nil {
		return nil, err
	}
	if store.Shared() {
		return joinCluster(store, s)
	}
	n, err := boot.Start(context.Background(), store, s.Config, cluster.Config{})
	if err != nil {
		return nil, err
	}
	return &Engine{node: n}, nil
}

func joinCluster(store boot.Store, s settings) (*Engine, error) {
	shared, err := postgres.Open(context.Background(), store.Location, store.Partitions)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cmp.Or(s.cluster.Listen, net.JoinHostPort(shared.LocalHost(), "0")))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listening for other nodes: %w", err), shared.Close())
	}
	n, err := node.Join(shared, s.Config, cluster.Config{
		Listening: listener.Addr(),
		Advertise: s.cluster.Advertise,
		TLS:       s.cluster.TLS,
	})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	e := &Engine{node: n, peerServer: grpcapi.NewPeerServer(n, s.cluster.TLS)}
	go func() { _ = e.peerServer.Serve(listener) }() // it returns when the server stops
	return e, nil
}

// Close commits the pending writes and closes the store. Stop workers first, or their running activities will be
// redelivered.
func (e *Engine) Close() error {
	e.closed.Store(true)
	if e.peerServer == nil {
		return e.node.Close()
	}
	return grpcapi.Stop(e.node, e.peerServer)
}

// Link implements perdure.Engine, for perdure.Embed. Applications do not call it.
func (e *Engine) Link(_ context.Context, hub string) (transport.Pipe, error) {
	if e.closed.Load() {
		return nil, transport.ErrClosed
	}
	hub, err := node.NormalizeHub(hub)
	if err != nil {
		return nil, err
	}
	return e.node.Open(hub), nil
}

// Node is for package web, which serves the HTTP API and the dashboard. Applications do not call it. The handler
// is in a separate package so that a program that does not mount it links neither.
func (e *Engine) Node() *node.Node { return e.node }
