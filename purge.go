package perdure

import (
	"context"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Purge deletes a finished run with its history or, given a [Key.ID], the state of an idle or stalled
// entity. It returns the number of deletions. For an unfinished run or a busy entity the error is
// [ErrWrongStatus].
func (c *Client) Purge(ctx context.Context, id string, options ...ManageOption) (deleted int, err error) {
	var call protocol.Call
	if protocol.IsEntityID(id) {
		call, err = model.NewDeleteEntityCall(id)
	} else {
		call, err = model.NewPurgeCall(id, isRecursive(options))
	}
	if err != nil {
		return 0, toSDKError(err)
	}
	return c.sendPurge(ctx, call)
}

// PurgeAll deletes the finished runs among ids, and skips the others. For an entity id the error is [ErrInvalid].
func (c *Client) PurgeAll(ctx context.Context, ids []string, options ...ManageOption) (deleted int, err error) {
	for batch := range slices.Chunk(ids, protocol.MaxBatchIDs) {
		call, err := model.NewPurgeBatchCall(batch, isRecursive(options))
		if err != nil {
			return deleted, toSDKError(err)
		}
		count, err := c.sendPurge(ctx, call)
		deleted += count
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// PurgeFilter selects finished runs. Each field that is set must match, so the zero value selects all of them.
type PurgeFilter struct {
	Statuses               []Status
	CreatedFrom, CreatedTo time.Time
}

// purgeRequestTimeout bounds each request of PurgeWhere, so that the server stops soon after the caller has.
const purgeRequestTimeout = 2 * time.Second

// PurgeWhere deletes the finished runs that match f. If ctx ends first, the deletion stops within a few seconds.
func (c *Client) PurgeWhere(ctx context.Context, f PurgeFilter, options ...ManageOption) (deleted int, err error) {
	statuses, err := parseStatuses(f.Statuses)
	if err != nil {
		return 0, err
	}
	call := model.NewPurgeFilterCall(model.PurgeFilter{
		Statuses:    statuses,
		CreatedFrom: protocol.OptionalTime(f.CreatedFrom),
		CreatedTo:   protocol.OptionalTime(f.CreatedTo),
		Recursive:   isRecursive(options),
		Timeout:     purgeRequestTimeout,
	})
	for {
		reply, err := c.sendIdempotent(ctx, call)
		deleted += int(reply.GetPurged().GetDeletedInstanceCount())
		if complete := reply.GetPurged().GetIsComplete(); err != nil || complete == nil || complete.Value {
			return deleted, err
		}
	}
}

func (c *Client) sendPurge(ctx context.Context, call protocol.Call) (deleted int, err error) {
	reply, err := c.sendRequest(ctx, newID(), call)
	return int(reply.GetPurged().GetDeletedInstanceCount()), err
}
