// Package testbed starts engines for the project's own tests: in this process, on
// the memory store or as a cluster, or as the real server in a process of its own.
package testbed

import (
	"context"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Transport selects how a fixture's clients connect: one of the three protocols, or Cluster.
type Transport string

// The transports.
const (
	Embedded    Transport = "embedded"
	Stream      Transport = "stream"
	DurableTask Transport = "standard"
	// Cluster is the stream to one of three nodes on a real PostgreSQL server.
	Cluster Transport = "cluster"
)

// Transports lists every Transport.
var Transports = []Transport{Embedded, Stream, DurableTask, Cluster}

// Fixture is an engine on the memory store, or a cluster. Unless its Transport is Embedded, it serves gRPC on loopback.
type Fixture struct {
	Transport Transport
	// Addr is the gRPC address, the same after a restart.
	Addr string

	t      testing.TB
	config node.Config
	store  *memory.Store
	url    string

	restarting sync.Mutex // blocks new connections until the cluster has rebalanced

	mu    sync.Mutex
	nodes []*Node // clients connect to the first
}

// ForEachTransport runs test as a subtest for each of [Transports], with the default configuration.
func ForEachTransport(t *testing.T, test func(*testing.T, *Fixture)) {
	for _, kind := range Transports {
		t.Run(string(kind), func(t *testing.T) { test(t, New(t, kind, node.Config{})) })
	}
}

// New starts an engine that ends with the test. An Embedded one works under testing/synctest.
func New(t testing.TB, kind Transport, config node.Config) *Fixture {
	t.Helper()
	config.Log = NewLogger(t)
	f := &Fixture{Transport: kind, Addr: anyPort, t: t, config: config, store: memory.New()}
	if kind == Cluster {
		f.url = pgtest.URL(t)
	}
	f.start()
	t.Cleanup(f.stop)
	if kind == Cluster {
		f.Addr = startBalancer(t, f.getFirstNodeAddress)
	}
	return f
}

func (f *Fixture) getFirstNodeAddress() []string {
	f.restarting.Lock()
	defer f.restarting.Unlock()
	return []string{f.nodes[0].Addr}
}

const anyPort = "127.0.0.1:0"

func (f *Fixture) start() {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch f.Transport {
	case Cluster:
		nodes := make([]*Node, 3)
		for i := range nodes {
			nodes[i] = Join(f.t, f.url, anyPort, f.config)
		}
		f.nodes = nodes
		for _, n := range f.nodes {
			n.WaitForBalance(f.t, len(f.nodes))
		}
	default:
		n, err := node.Start(f.store.Reopen(), f.config)
		Must(f.t, err)
		f.nodes = []*Node{{Node: n}}
		if f.Transport == Embedded {
			return
		}
		f.nodes[0].serve(listen(f.t, f.Addr))
		f.Addr = f.nodes[0].Addr
	}
}

func (f *Fixture) stop() {
	for _, n := range f.nodes {
		n.Stop(f.t)
	}
}

// Restart replaces the engine with a new one on the same data. Clients reconnect.
func (f *Fixture) Restart() {
	f.restarting.Lock()
	defer f.restarting.Unlock()
	f.stop()
	f.start()
}

// Node returns the node that clients connect to. A restart replaces it.
func (f *Fixture) Node() *node.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[0].Node
}

// Link implements perdure.Engine.
func (f *Fixture) Link(_ context.Context, hub string) (transport.Pipe, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	hub, err := node.NormalizeHub(hub)
	if err != nil {
		return nil, err
	}
	return f.nodes[0].Open(hub), nil
}

// Client returns a client on the fixture's Transport, which is closed at test cleanup.
func (f *Fixture) Client(options ...perdure.ClientOption) *perdure.Client {
	f.t.Helper()
	if f.Transport == DurableTask {
		options = append(options, perdure.StandardProtocol())
	}
	if f.Transport != Embedded {
		return Dial(f.t, f.Addr, options...)
	}
	client, err := perdure.Embed(f, append([]perdure.ClientOption{perdure.Logger(NewLogger(f.t))}, options...)...)
	Must(f.t, err)
	f.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Dial connects to a server, until the test ends.
func Dial(t testing.TB, addr string, options ...perdure.ClientOption) *perdure.Client {
	t.Helper()
	client, err := perdure.Dial(
		t.Context(),
		addr,
		append([]perdure.ClientOption{perdure.Logger(NewLogger(t))}, options...)...)
	Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// StartWorker runs a worker until the test ends, and then cancels what it is still running.
func StartWorker(
	t testing.TB,
	client *perdure.Client,
	app *perdure.App,
	options ...perdure.WorkerOption,
) *perdure.Worker {
	t.Helper()
	worker, err := perdure.StartWorker(
		t.Context(),
		client,
		app,
		append([]perdure.WorkerOption{perdure.DrainTimeout(0)}, options...)...)
	Must(t, err)
	t.Cleanup(worker.Stop)
	return worker
}
