package durabletask_test

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/api/admission"
	"github.com/perdure-dev/perdure/internal/server/api/durabletask"
	"github.com/perdure-dev/perdure/internal/transport"
)

// recordingEngine records the last command, and replies with that command's response message.
type recordingEngine struct {
	durabletask.Engine
	command  *protocol.Command
	response proto.Message
}

func (*recordingEngine) Limits() protocol.Limits { return protocol.DefaultLimits }

func (e *recordingEngine) Do(_ context.Context, _ string, request *protocol.Request) (*protocol.Reply, error) {
	reply := new(protocol.Reply)
	e.command = request.Command()
	e.response = e.command.GetResponseMessage(reply)
	return reply, nil
}

// methodTable is a grpc.ServiceRegistrar that makes a service's unary methods callable by name.
type methodTable map[string]func(context.Context) (any, error)

func (m methodTable) RegisterService(service *grpc.ServiceDesc, implementation any) {
	for _, method := range service.Methods {
		m[method.MethodName] = func(ctx context.Context) (any, error) {
			return method.Handler(implementation, ctx, func(any) error { return nil }, nil)
		}
	}
}

// Several methods share a request type, so the compiler cannot detect a method that sends the wrong command.
func TestEachUnaryMethodExecutesItsCommand(t *testing.T) {
	engine, methods := new(recordingEngine), methodTable{}
	authenticate := func(context.Context) (admission.Caller, error) { return admission.Caller{}, nil }
	registrar := transport.RequireAuthentication(methods, authenticate)
	services.RegisterTaskHubSidecarServiceServer(registrar, durabletask.NewService(engine))

	for _, command := range protocol.Commands {
		if command.DurableTaskMethod == "" {
			continue
		}
		response, err := methods[command.DurableTaskMethod](t.Context())
		switch {
		case err != nil:
			t.Errorf("%s failed: %v", command.DurableTaskMethod, err)
		case engine.command != command:
			t.Errorf("%s executed %s, expected %s", command.DurableTaskMethod, engine.command.Name, command.Name)
		case !proto.Equal(response.(proto.Message), engine.response):
			t.Errorf("%s returned %#v, expected the reply's %T", command.DurableTaskMethod, response, engine.response)
		}
	}
}
