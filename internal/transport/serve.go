package transport

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ServeStream is the server's end of Link.Connect or Peer.Connect. It copies between stream and
// pipe until either ends, and then closes pipe.
func ServeStream(stream grpc.BidiStreamingServer[protocol.Requests, protocol.Replies], pipe Pipe) error {
	defer pipe.Close()
	go func() {
		defer pipe.Close()
		for {
			frame, err := stream.Recv()
			if err != nil || pipe.Send(frame.Requests) != nil {
				return
			}
		}
	}()
	for {
		replies, err := pipe.Recv()
		if err != nil {
			return err
		}
		for frame := range protocol.SplitFrames(replies, protocol.FrameBytes) {
			if err := stream.Send(&protocol.Replies{Replies: frame}); err != nil {
				return err
			}
		}
	}
}

// GetHeader returns a value from the metadata of a call that is being served.
func GetHeader(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}
