package transport_test

import (
	"context"
	"errors"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/transport"
)

type recordingRegistrar struct{ service *grpc.ServiceDesc }

func (r *recordingRegistrar) RegisterService(service *grpc.ServiceDesc, _ any) { r.service = service }

// contextOnlyStream panics if a handler receives or sends.
type contextOnlyStream struct{ grpc.ServerStream }

func (contextOnlyStream) Context() context.Context { return context.Background() }

func TestAuthenticationPrecedesDecodingInEveryMethod(t *testing.T) {
	errInvalidToken := protocol.NewError(protocol.CodeUnauthenticated, "invalid token")
	for _, generated := range []*grpc.ServiceDesc{
		&services.TaskHubSidecarService_ServiceDesc, &services.Link_ServiceDesc, &services.Peer_ServiceDesc,
	} {
		var server recordingRegistrar
		reject := func(context.Context) (string, error) { return "", errInvalidToken }
		transport.RequireAuthentication(&server, reject).RegisterService(generated, nil)
		for _, method := range server.service.Methods {
			decode := func(any) error { return errors.New("the request was decoded") }
			if _, err := method.Handler(nil, t.Context(), decode, nil); status.Code(err) != codes.Unauthenticated {
				t.Errorf("%s returned %v, expected UNAUTHENTICATED", method.MethodName, err)
			}
		}
		for _, stream := range server.service.Streams {
			if err := stream.Handler(nil, contextOnlyStream{}); !errors.Is(err, errInvalidToken) {
				t.Errorf("%s returned %v, expected %v", stream.StreamName, err, errInvalidToken)
			}
		}
	}
}
