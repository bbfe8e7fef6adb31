package transport

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ToStatus converts a protocol.Error to a gRPC status. It returns any other error unchanged.
func ToStatus(err error) error {
	if typed, ok := errors.AsType[protocol.Error](err); ok {
		return status.Error(codes.Code(typed.Code), err.Error())
	}
	return err
}

// ConvertUnaryHandlerError is the server interceptor that applies [ToStatus] to the errors of unary methods.
func ConvertUnaryHandlerError(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	response, err := handle(ctx, request)
	return response, ToStatus(err)
}

// ConvertStreamHandlerError is the server interceptor that applies [ToStatus] to the errors of streaming methods.
func ConvertStreamHandlerError(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	return ToStatus(handle(service, stream))
}

// fromStatus is the reverse of ToStatus.
func fromStatus(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return protocol.NewError(protocol.Code(s.Code()), s.Message())
	}
	return err
}

// convertUnaryError and convertStreamErrors are the client interceptors that apply fromStatus.

func convertUnaryError(
	ctx context.Context, method string, request, response any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return fromStatus(invoke(ctx, method, request, response, conn, options...))
}

func convertStreamErrors(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, fromStatus(err)
	}
	return convertingStream{ClientStream: stream}, nil
}

type convertingStream struct{ grpc.ClientStream }

func (s convertingStream) SendMsg(message any) error {
	return fromStatus(s.ClientStream.SendMsg(message))
}

func (s convertingStream) RecvMsg(message any) error {
	return fromStatus(s.ClientStream.RecvMsg(message))
}
