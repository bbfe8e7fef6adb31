// Package driver tests the engine through the Durable Task gRPC protocol without an SDK. The test acts as both
// client and worker: it takes each work item and supplies the response, so it controls every interleaving and
// can send what any of Microsoft's SDKs would. The engine is a [testbed.Fixture] in simulated time.
//
//	driver.Simulate(t, func(d *driver.Driver) {
//		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"))
//		d.TakeActivity("work").Complete()
//		d.TakeOrchestrationTask("a").AssertNewEvents("taskCompleted(1)").Complete(driver.Finish(driver.Completed))
//		d.AssertStatus(driver.Completed, "a")
//	})
package driver

import (
	"cmp"
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/grpcapi"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// servicePath is spelled out, like the method and header names in tests, so that a change to the server's
// constants fails them.
const servicePath = "/TaskHubSidecarService/"

// Driver is a plain gRPC client of an engine that runs in simulated time. A test can therefore
// advance the clock by hours, and can assert that no further work item is coming.
type Driver struct {
	*testing.T
	// Ctx carries the request headers, and expires after 24 simulated hours.
	Ctx context.Context
	// Conn is an in-memory connection to the gRPC server.
	Conn *grpc.ClientConn
	// Fixture is the engine behind Conn. Do not restart it: the gRPC server keeps the first node.
	Fixture *testbed.Fixture
	// DefaultWorker receives the tasks that the Take methods return. If it is nil, the first use connects
	// a worker without filters or limits.
	DefaultWorker *Worker
}

// Config configures the engine and the gRPC server of a [Driver].
type Config struct {
	// Limits are the engine's size limits. A zero field selects the default.
	Limits protocol.Limits
	// Tokens are the accepted access tokens. Nil disables authentication.
	Tokens *auth.Tokens
}

// Simulate runs test against a new engine with the default configuration.
func Simulate(t *testing.T, test func(*Driver)) {
	t.Helper()
	SimulateWithConfig(t, Config{}, test)
}

// SimulateCases runs test once for each of cases, as a subtest with its own engine.
func SimulateCases[C any](t *testing.T, cases map[string]C, test func(*Driver, C)) {
	for name, testCase := range cases {
		t.Run(name, func(t *testing.T) {
			Simulate(t, func(d *Driver) { test(d, testCase) })
		})
	}
}

// SimulateWithConfig is [Simulate] with config.
func SimulateWithConfig(t *testing.T, config Config, test func(*Driver)) {
	t.Helper()
	testbed.Simulate(t, node.Config{Limits: config.Limits}, func(t *testing.T, fixture *testbed.Fixture) {
		listener := bufconn.Listen(1 << 16)
		server := grpcapi.NewServer(fixture.Node(), cmp.Or(config.Tokens, new(auth.Tokens)), nil)
		go func() { _ = server.Serve(listener) }() // returns when the server stops
		defer server.Stop()

		dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
		conn, err := grpc.NewClient("passthrough:///memory",
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
		testbed.Must(t, err)
		defer conn.Close()

		// Without a timeout, keep-alive pings would advance the clock forever during a call that gets no reply.
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		test(&Driver{T: t, Ctx: ctx, Conn: conn, Fixture: fixture})
	})
}

// WithHeader returns another client of the same server, which adds a header to each call and has its own
// DefaultWorker.
func (d *Driver) WithHeader(name, value string) *Driver {
	ctx := metadata.AppendToOutgoingContext(d.Ctx, name, value)
	return &Driver{T: d.T, Ctx: ctx, Conn: d.Conn, Fixture: d.Fixture}
}

// AdvanceTime waits until the engine is idle, and then advances the simulated clock by duration.
func (d *Driver) AdvanceTime(duration time.Duration) {
	synctest.Wait()
	testbed.AdvanceTime(duration)
}
