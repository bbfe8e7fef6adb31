package integration

import (
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func listenOnLoopback(t *testing.T) net.Listener {
	listener := testbed.NewResult(net.Listen("tcp", "127.0.0.1:0")).Must(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// mockServer serves only the Durable Task protocol. It delivers the items of work, forwards orchestration results
// to responses, and requires the token "good".
type mockServer struct {
	addr      string
	hubs      testbed.Recorder[string]
	work      chan *protocol.WorkItem
	responses chan *protocol.OrchestratorResponse
}

func newMockServer(t *testing.T, options ...grpc.ServerOption) *mockServer {
	listener := listenOnLoopback(t)
	s := &mockServer{
		addr:      listener.Addr().String(),
		work:      make(chan *protocol.WorkItem, 1),
		responses: make(chan *protocol.OrchestratorResponse, 1),
	}
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(s.serve))...)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s
}

func (s *mockServer) serve(_ any, stream grpc.ServerStream) error {
	path, _ := grpc.MethodFromServerStream(stream)
	method, isDurableTask := strings.CutPrefix(path, "/TaskHubSidecarService/")
	if !isDurableTask {
		return status.Error(codes.Unimplemented, "unknown service")
	}
	headers, _ := metadata.FromIncomingContext(stream.Context())
	if !slices.Contains(headers.Get("authorization"), "Bearer good") {
		return status.Error(codes.Unauthenticated, "bad token")
	}
	s.hubs.Add(strings.Join(headers.Get("taskhub"), ","))
	switch method {
	case "Hello", "SignalEntity":
	case "CompleteOrchestratorTask":
		task := new(protocol.OrchestratorResponse)
		if err := stream.RecvMsg(task); err != nil {
			return err
		}
		s.responses <- task
	case "GetWorkItems":
		for {
			select {
			case item := <-s.work:
				_ = stream.SendMsg(item)
			case <-stream.Context().Done():
				return nil
			}
		}
	default:
		return status.Error(codes.Unimplemented, method)
	}
	return stream.SendMsg(new(emptypb.Empty))
}

func (s *mockServer) newHarness(t *testing.T) *testbed.Harness {
	return &testbed.Harness{
		T:      t,
		Ctx:    t.Context(),
		App:    newApp(),
		Client: testbed.Dial(t, s.addr, perdure.Token("good")),
	}
}

// runFirstTask delivers the first orchestration task of "main", and returns the worker's actions.
func (s *mockServer) runFirstTask(t *testing.T) []*protocol.OrchestratorAction {
	s.work <- &protocol.WorkItem{Request: &protocol.WorkItem_OrchestratorRequest{OrchestratorRequest: &protocol.OrchestratorRequest{
		InstanceId: "r",
		NewEvents: []*protocol.HistoryEvent{
			{
				Event: &protocol.HistoryEvent_ExecutionStarted{
					ExecutionStarted: &protocol.ExecutionStartedEvent{Name: "main"},
				},
			},
		},
	}}}
	testbed.WaitUntil(t, "the worker has responded", func() bool { return len(s.responses) > 0 })
	return (<-s.responses).Actions
}
