package testbed

import (
	"net"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/grpcapi"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
)

// Node is an engine in this process, with its gRPC server.
type Node struct {
	*node.Node
	Addr   string
	server *grpc.Server
}

// Join starts a node of the cluster at the PostgreSQL URL url. It serves gRPC on addr until the test ends.
func Join(t testing.TB, url, addr string, config node.Config) *Node {
	t.Helper()
	listener := listen(t, addr)
	config.Log = NewLogger(t)
	joined, err := boot.Start(
		t.Context(),
		boot.Store{Location: url},
		config,
		cluster.Config{Listening: listener.Addr()},
	)
	Must(t, err)
	n := &Node{Node: joined}
	n.serve(listener)
	t.Cleanup(func() { n.Stop(t) })
	return n
}

func listen(t testing.TB, addr string) net.Listener {
	listener, err := net.Listen("tcp", addr)
	Must(t, err)
	return listener
}

func (n *Node) serve(listener net.Listener) {
	n.Addr = listener.Addr().String()
	n.server = grpcapi.NewServer(n.Node, new(auth.Tokens), nil)
	go func() { _ = n.server.Serve(listener) }() // it returns when the server stops
}

// Stop closes the node without waiting for its workers.
func (n *Node) Stop(t testing.TB) {
	Must(t, n.Close())
	if n.server != nil {
		n.server.Stop()
	}
}

// WaitForBalance waits until the node sees a cluster of this size, over which the default number of partitions is spread evenly.
func (n *Node) WaitForBalance(t testing.TB, size int) {
	t.Helper()
	WaitUntil(t, "the partitions are spread evenly", func() bool {
		o, err := n.Overview(t.Context(), protocol.DefaultHub)
		assignedCount := 0
		for _, member := range o.Nodes {
			assignedCount += member.Partitions
		}
		isUnderloaded := func(member cluster.Node) bool {
			return member.Silent || member.Partitions < storage.DefaultPartitions/size
		}
		return err == nil && len(o.Nodes) == size && assignedCount == storage.DefaultPartitions &&
			!slices.ContainsFunc(o.Nodes, isUnderloaded)
	})
}

// FindIDOnNode returns an id that starts with prefix, in the lowest partition that the node at addr owns now.
func FindIDOnNode(t testing.TB, url, addr, prefix string) string {
	t.Helper()
	partition, err := strconv.Atoi(
		pgtest.Query(t, url, "SELECT partitions[1] FROM perdure.members WHERE address = '"+addr+"'"),
	)
	Must(t, err)
	for i := 0; ; i++ {
		if id := prefix + strconv.Itoa(i); statemachine.GetPartition(id, storage.DefaultPartitions) == partition {
			return id
		}
	}
}
