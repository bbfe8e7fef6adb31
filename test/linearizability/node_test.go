//go:build unix

package linearizability_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// node is a server that keeps its address through restarts, with a client and a worker.
type node struct {
	*testbed.Server
	t            *testing.T
	client       *perdure.Client
	sessionCount atomic.Int64 // completed by this node's callers
}

func startNodes(t *testing.T, store string, count int) (nodes []*node) {
	for range count {
		n := &node{Server: testbed.StartServerOn(t, store), t: t}
		n.client = testbed.Dial(t, n.GRPC)
		testbed.StartWorker(t, n.client, newApp())
		nodes = append(nodes, n)
	}
	return nodes
}

// launch uses a new HTTP port, because the old one was not reserved.
func (n *node) launch() {
	n.HTTP = "127.0.0.1:0"
	n.Restart()
}

// reservePort listens on a killed node's port and closes each connection, so that no other process gets the port.
func (n *node) reservePort() (release func()) {
	listener, err := net.Listen("tcp", n.GRPC)
	testbed.Must(n.t, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return func() { testbed.Must(n.t, listener.Close()) }
}
