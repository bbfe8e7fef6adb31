package transport

import (
	"context"
	"slices"

	"google.golang.org/grpc"
)

// RequireAuthentication returns a registrar that adds services to server, and runs authenticate before
// each of their methods. A handler reads the result with [GetIdentity].
//
// An interceptor cannot do this job: a generated unary handler decodes its request before it calls
// the interceptor, so a caller without a token could make the server decode any message.
func RequireAuthentication[I any](
	server grpc.ServiceRegistrar, authenticate func(context.Context) (I, error),
) grpc.ServiceRegistrar {
	return authenticatingRegistrar[I]{server: server, authenticate: authenticate}
}

// GetIdentity returns the result of the authentication of the call that ctx belongs to.
// It panics if the service was not registered through [RequireAuthentication] with the same type.
func GetIdentity[I any](ctx context.Context) I { return ctx.Value(identityKey{}).(I) }

type identityKey struct{}

type authenticatingRegistrar[I any] struct {
	server       grpc.ServiceRegistrar
	authenticate func(context.Context) (I, error)
}

func (r authenticatingRegistrar[I]) RegisterService(generated *grpc.ServiceDesc, implementation any) {
	service := *generated
	service.Methods = slices.Clone(generated.Methods)
	for index, method := range generated.Methods {
		service.Methods[index].Handler = r.wrapUnary(method.Handler)
	}
	service.Streams = slices.Clone(generated.Streams)
	for index, stream := range generated.Streams {
		service.Streams[index].Handler = r.wrapStream(stream.Handler)
	}
	r.server.RegisterService(&service, implementation)
}

func (r authenticatingRegistrar[I]) wrapUnary(handle grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
		identity, err := r.authenticate(ctx)
		if err != nil {
			return nil, ToStatus(err) // handle would call the interceptor that converts errors
		}
		return handle(service, context.WithValue(ctx, identityKey{}, identity), decode, next)
	}
}

func (r authenticatingRegistrar[I]) wrapStream(handle grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		identity, err := r.authenticate(stream.Context())
		if err != nil {
			return err
		}
		ctx := context.WithValue(stream.Context(), identityKey{}, identity)
		return handle(service, streamWithContext{ServerStream: stream, ctx: ctx})
	}
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }
