package durabletask

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

var errHubDeletionUnsupported = protocol.NewError(protocol.CodeUnimplemented,
	"a task hub cannot be deleted in one call: terminate and purge its runs and entities, or use another hub")

// CreateTaskHub is a no-op, since a hub exists from its first use.
func (*service) CreateTaskHub(_ context.Context, r *protocol.CreateTaskHubRequest) (*emptypb.Empty, error) {
	if r.RecreateIfExists {
		return nil, errHubDeletionUnsupported
	}
	return new(emptypb.Empty), nil
}

func (*service) DeleteTaskHub(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return nil, errHubDeletionUnsupported
}

// CleanEntityStorage is a no-op: an empty entity leaves no record, and a lock is released when its holder ends.
func (*service) CleanEntityStorage(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return new(emptypb.Empty), nil
}
