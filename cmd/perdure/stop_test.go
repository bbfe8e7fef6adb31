package main

import (
	"context"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startBusyServer starts a server with a run whose activity is in progress, until release is closed.
// The run's result is the number of the attempt that was recorded.
func startBusyServer(
	t *testing.T, transportOption perdure.ClientOption,
) (server *testbed.Server, run perdure.Run[int32], release chan struct{}) {
	t.Helper()
	slow := perdure.NewActivity[perdure.None, int32]("slow")
	job := perdure.NewOrchestration[perdure.None, int32]("job")
	release = make(chan struct{})
	var attempts atomic.Int32
	app := perdure.NewApp()
	perdure.HandleOrchestration(app, job, slow.Call)
	perdure.HandleActivity(app, slow, func(ctx context.Context, _ perdure.None) (int32, error) {
		attempt := attempts.Add(1)
		select {
		case <-release:
			return attempt, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})

	server = testbed.StartServer(t)
	client := testbed.Dial(t, server.GRPC, transportOption)
	testbed.StartWorker(t, client, app)
	run, err := perdure.Start(t.Context(), client, job, perdure.None{})
	testbed.Must(t, err)
	testbed.WaitUntil(t, "the activity has begun", func() bool { return attempts.Load() == 1 })
	return server, run, release
}

func TestShutdownWaitsForRunningActivity(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server, run, release := startBusyServer(t, transportOption)
		testbed.Must(t, server.Terminate())
		server.WaitForOutput("msg=stopping")
		close(release)
		testbed.Must(t, server.Wait())

		server.Restart()
		if attempt, err := run.Wait(t.Context()); attempt != 1 || err != nil {
			t.Errorf("the run has the result of attempt %d (%v), expected the first", attempt, err)
		}
	})
}

func TestActivityIsRedeliveredAfterDrainTimeout(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server, run, release := startBusyServer(t, transportOption)
		server.Stop()

		server.Restart()
		close(release)
		if attempt, err := run.Wait(t.Context()); attempt != 2 || err != nil {
			t.Errorf("the run has the result of attempt %d (%v), expected the second", attempt, err)
		}
	})
}

func TestSecondSignalExitsImmediately(t *testing.T) {
	t.Parallel()
	server, _, _ := startBusyServer(t, perdure.StandardProtocol())
	testbed.Must(t, server.Terminate())
	server.WaitForOutput("msg=stopping")
	testbed.WaitUntil(t, "the server has exited", func() bool { return server.Terminate() != nil })
	if server.Wait() == nil {
		t.Error("the server finished its graceful stop")
	}
}

// openWorkStream subscribes as Microsoft's workers do.
func openWorkStream(ctx context.Context, t *testing.T, addr string) grpc.ClientStream {
	t.Helper()
	descriptor := &grpc.StreamDesc{ServerStreams: true}
	stream, err := dialRawGRPC(t, addr).NewStream(ctx, descriptor, "/TaskHubSidecarService/GetWorkItems")
	testbed.Must(t, err)
	testbed.Must(t, stream.SendMsg(new(protocol.GetWorkItemsRequest)))
	return stream
}

// Older Python workers exit without reconnecting on CANCELLED.
func TestShutdownEndsWorkerStreamsWithUnavailable(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	stream := openWorkStream(t.Context(), t, server.GRPC)
	_, err := stream.Header()
	testbed.Must(t, err)

	server.Stop()
	if err := stream.RecvMsg(new(protocol.WorkItem)); status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ended with %v", err)
	}
}
