package driver

import (
	"context"
	"errors"
	"io"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// TryCall calls method and discards the response. It returns a gRPC status as a [protocol.Error].
func (d *Driver) TryCall(method string, request proto.Message) error {
	result := status.Convert(d.Conn.Invoke(d.Ctx, servicePath+method, request, new(emptypb.Empty)))
	return protocol.NewError(protocol.Code(result.Code()), result.Message())
}

// Call calls method and discards the response. It stops the test on an error.
func (d *Driver) Call(method string, request proto.Message) {
	d.Helper()
	d.Invoke[emptypb.Empty](method, request)
}

// Invoke calls method and returns the response. It stops the test on an error.
func (d *Driver) Invoke[Response any](method string, request proto.Message) *Response {
	d.Helper()
	response := new(Response)
	if err := d.Conn.Invoke(d.Ctx, servicePath+method, request, response); err != nil {
		d.Fatalf("%s: %v", method, err)
	}
	return response
}

// OpenStream sends request on a new server stream of method.
func (d *Driver) OpenStream(ctx context.Context, method string, request proto.Message) grpc.ClientStream {
	d.Helper()
	stream, err := d.Conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, servicePath+method)
	testbed.Must(d, err)
	if err := stream.SendMsg(request); !errors.Is(err, io.EOF) { // RecvMsg reports an early rejection
		testbed.Must(d, err)
	}
	return stream
}

// StartRun starts a run of the orchestration "flow".
func (d *Driver) StartRun(id string) {
	d.Helper()
	d.Call("StartInstance", &protocol.CreateInstanceRequest{InstanceId: id, Name: "flow"})
}

// StartAndComplete starts a run, and completes its first orchestration task with actions.
func (d *Driver) StartAndComplete(id string, actions ...*protocol.OrchestratorAction) {
	d.Helper()
	d.StartRun(id)
	d.TakeOrchestrationTask(id).Complete(actions...)
}

// RaiseEvent raises the event name, without a payload, on the run id.
func (d *Driver) RaiseEvent(id, name string) {
	d.Helper()
	d.Call("RaiseEvent", &protocol.RaiseEventRequest{InstanceId: id, Name: name})
}

// RaiseAndComplete raises the event "wake", and completes the resulting orchestration task with actions.
func (d *Driver) RaiseAndComplete(id string, actions ...*protocol.OrchestratorAction) {
	d.Helper()
	d.RaiseEvent(id, "wake")
	d.TakeOrchestrationTask(id).Complete(actions...)
}

// Terminate terminates the run id, but not its children.
func (d *Driver) Terminate(id string) {
	d.Helper()
	d.Call("TerminateInstance", &protocol.TerminateRequest{InstanceId: id})
}

// Signal sends each of operations to the entity id.
func (d *Driver) Signal(id string, operations ...string) {
	d.Helper()
	for _, operation := range operations {
		d.Call("SignalEntity", &protocol.SignalEntityRequest{InstanceId: id, Name: operation})
	}
}

// CreateEntity stores state in the entity id by completing one operation.
func (d *Driver) CreateEntity(id, state string) {
	d.Helper()
	d.Signal(id, "set")
	d.TakeBatch(id).Complete(NewPayload(state))
}

// GetRun returns the run id with its payloads, or nil if it does not exist.
func (d *Driver) GetRun(id string) *protocol.OrchestrationState {
	d.Helper()
	r := d.Invoke[protocol.GetInstanceResponse]("GetInstance", &protocol.GetInstanceRequest{
		InstanceId: id, GetInputsAndOutputs: true,
	})
	testbed.AssertEqual(d, r.Exists, r.OrchestrationState != nil)
	return r.OrchestrationState
}

// GetEntity returns the entity id, or nil if it has no state.
func (d *Driver) GetEntity(id string) *protocol.EntityMetadata {
	d.Helper()
	r := d.Invoke[protocol.GetEntityResponse]("GetEntity",
		&protocol.GetEntityRequest{InstanceId: id, IncludeState: true})
	testbed.AssertEqual(d, r.Exists, r.Entity != nil)
	return r.Entity
}

// GetHistory returns the history of the current execution of the run id.
func (d *Driver) GetHistory(id string) []*protocol.HistoryEvent {
	d.Helper()
	return d.StreamHistory(&protocol.StreamInstanceHistoryRequest{InstanceId: id})
}

// StreamHistory returns the events of all chunks that StreamInstanceHistory sends for request.
func (d *Driver) StreamHistory(request *protocol.StreamInstanceHistoryRequest) (events []*protocol.HistoryEvent) {
	d.Helper()
	for stream := d.OpenStream(d.Ctx, "StreamInstanceHistory", request); ; {
		var chunk protocol.HistoryChunk
		err := stream.RecvMsg(&chunk)
		if errors.Is(err, io.EOF) {
			return events
		}
		testbed.Must(d, err)
		events = append(events, chunk.Events...)
	}
}

// StartWait calls the blocking method for the run id in the background. The returned function gives the response,
// or nil while there is none.
func (d *Driver) StartWait(method, id string) func() *protocol.OrchestrationState {
	states := make(chan *protocol.OrchestrationState, 1)
	go func() {
		var r protocol.GetInstanceResponse
		if d.Conn.Invoke(d.Ctx, servicePath+method, &protocol.GetInstanceRequest{
			InstanceId: id, GetInputsAndOutputs: true,
		}, &r) == nil {
			states <- r.OrchestrationState
		}
	}()
	synctest.Wait()
	return func() *protocol.OrchestrationState {
		if synctest.Wait(); len(states) == 0 {
			return nil
		}
		return <-states
	}
}
