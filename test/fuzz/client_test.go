package fuzz_test

import (
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	hub, otherHub = protocol.DefaultHub, "other"
	payloadBytes  = 1 << 10
)

// smallLimits are low enough for a fuzzer's short inputs to exceed.
var smallLimits = protocol.Limits{PayloadBytes: payloadBytes, HistoryBytes: 16 * payloadBytes}

// rawClient sends protocol requests to a fixture's node without an SDK, and validates every reply.
type rawClient struct {
	*testing.T
	fixture *testbed.Fixture
}

// newRawClient starts an engine. The test fails if its event loop ever has to discard uncommitted state.
func newRawClient(t *testing.T, transportKind testbed.Transport, config node.Config) *rawClient {
	c := &rawClient{T: t}
	t.Cleanup(func() { // registered first, so it runs after the engine has stopped
		if c.fixture != nil {
			c.assertNoStoreFailures(c.fixture.Node())
		}
	})
	c.fixture = testbed.New(t, transportKind, config)
	return c
}

// simulate runs test on an embedded engine in simulated time. It fails if a goroutine leaks.
func simulate(t *testing.T, config node.Config, test func(*rawClient)) {
	synctest.Test(t, func(t *testing.T) { test(newRawClient(t, testbed.Embedded, config)) })
}

func (c *rawClient) restartEngine() {
	stopped := c.fixture.Node()
	c.fixture.Restart()
	c.assertNoStoreFailures(stopped)
}

func (c *rawClient) assertNoStoreFailures(stopped *node.Node) {
	if failureCount := stopped.GetStoreCounts().Failures; failureCount > 0 {
		c.Errorf("the event loop discarded its uncommitted state %d times", failureCount)
	}
}

// tryCall sends call, which the engine may reject.
func (c *rawClient) tryCall(call protocol.Call) *protocol.Reply {
	c.Helper()
	reply, err := c.fixture.Node().Do(c.Context(), hub, &protocol.Request{Call: call})
	if err != nil {
		reply = protocol.NewReply(0, nil, err)
	}
	c.validateReply(reply)
	return reply
}

func (c *rawClient) mustCall(call protocol.Call) *protocol.Reply {
	c.Helper()
	reply := c.tryCall(call)
	testbed.Must(c, reply.Err())
	return reply
}

// validateReply fails on an internal error, and on a reply that a strict decoder would reject: in another
// language, that loses the whole page or the worker's stream.
func (c *rawClient) validateReply(reply *protocol.Reply) {
	c.Helper()
	switch protocol.Code(reply.Code) {
	case protocol.CodeUnknown, protocol.CodeInternal, protocol.CodeUnavailable:
		c.Fatal(reply.Err())
	default:
	}
	_, err := proto.Marshal(reply)
	if err != nil {
		c.Fatalf("%v, in %.2000v", err, reply)
	}
	for _, chunk := range append(reply.GetHistory().GetChunks(),
		reply.GetWork().GetOrchestratorRequest().GetHistory()...) {
		if err := proto.Unmarshal(chunk, new(protocol.HistoryChunk)); err != nil {
			c.Fatalf("%v, in the history %.2000q", err, chunk)
		}
	}
}
