package transport

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
)

// Backup streams a server's whole store to visit, which it calls at least once. The rows are a complete
// backup only if it returns nil. connectTimeout bounds the wait for a connection.
func Backup(ctx context.Context, target Target, connectTimeout time.Duration, visit func(*protocol.Rows) error) error {
	client, err := newClient(target)
	if err != nil {
		return err
	}
	defer client.Close()
	connectCtx, cancelConnect := context.WithTimeout(ctx, connectTimeout)
	defer cancelConnect()
	stream, cancel, err := openServerStream(connectCtx, services.NewLinkClient(client).Backup, new(emptypb.Empty))
	if err != nil {
		if ctx.Err() == nil && connectCtx.Err() != nil {
			return protocol.Errorf(protocol.CodeUnavailable, "no answer within %v", connectTimeout)
		}
		return err
	}
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for first := true; ; first = false {
		rows, err := stream.Recv()
		if errors.Is(err, io.EOF) && !first {
			return nil
		}
		if err == nil {
			err = visit(rows)
		}
		if err != nil {
			return err
		}
	}
}
