package transport

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// sessionStream is the client's end of Link.Connect or Peer.Connect.
type sessionStream = grpc.BidiStreamingClient[protocol.Requests, protocol.Replies]

// grpcPipe is a [Pipe] over a sessionStream.
type grpcPipe struct {
	stream sessionStream
	cancel context.CancelFunc
}

// openPipe takes the Connect method of a generated client.
func openPipe(ctx context.Context, connect func(context.Context, ...grpc.CallOption) (sessionStream, error)) (*grpcPipe, error) {
	stream, cancel, err := openStream(ctx, func(ctx context.Context) (sessionStream, error) { return connect(ctx) })
	return &grpcPipe{stream: stream, cancel: cancel}, err
}

// openStream calls open, and returns a stream that lasts until the returned function is called. ctx bounds only open.
func openStream[S any](ctx context.Context, open func(context.Context) (S, error)) (S, context.CancelFunc, error) {
	streamCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := open(streamCtx)
	if err != nil {
		cancel()
	}
	return stream, cancel, err
}

// openServerStream is openStream for a server-streaming method of a generated client.
func openServerStream[R, S any](
	ctx context.Context, method func(context.Context, R, ...grpc.CallOption) (S, error), request R,
) (S, context.CancelFunc, error) {
	return openStream(ctx, func(ctx context.Context) (S, error) { return method(ctx, request) })
}

func (p *grpcPipe) Send(requests []*protocol.Request) error {
	for frame := range protocol.SplitFrames(requests, protocol.FrameBytes) {
		if err := p.stream.Send(&protocol.Requests{Requests: frame}); err != nil {
			return err
		}
	}
	return nil
}

func (p *grpcPipe) Recv() ([]*protocol.Reply, error) {
	frame, err := p.stream.Recv()
	return frame.GetReplies(), toStreamError(err)
}

func (p *grpcPipe) Finish() { _ = p.stream.CloseSend() } // Recv reports any failure

func (p *grpcPipe) Close() { p.cancel() }

// toStreamError makes the end of a stream a retriable error, unless it is a rejection that a retry would repeat.
func toStreamError(err error) error {
	switch protocol.GetCode(err) {
	case protocol.CodeOK, protocol.CodeUnimplemented, protocol.CodeUnauthenticated, protocol.CodePermissionDenied,
		protocol.CodeInvalidArgument, protocol.CodeUnavailable:
		return err
	}
	if errors.Is(err, io.EOF) {
		return protocol.NewError(protocol.CodeUnavailable, "the server ended the stream")
	}
	return protocol.NewError(protocol.CodeUnavailable, err.Error())
}
