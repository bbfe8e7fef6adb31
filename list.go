package perdure

import (
	"context"
	"iter"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

const pageSize = 500

// iteratePages fetches one page at a time, as the loop consumes them. An error from fetchPage ends the
// sequence, and one from convert does not.
func iteratePages[Row, T any](
	fetchPage func(cursor string) (rows []Row, nextCursor string, err error), convert func(Row) (T, error),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		cursor := ""
		for {
			rows, nextCursor, err := fetchPage(cursor)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, row := range rows {
				if !yield(convert(row)) {
					return
				}
			}
			if nextCursor == "" {
				return
			}
			cursor = nextCursor
		}
	}
}

// InstanceFilter selects runs. Each field that is set must match, so the zero value selects all runs.
type InstanceFilter struct {
	Statuses               []Status
	CreatedFrom, CreatedTo time.Time
	IDPrefix               string
	// Payloads also fetches each run's Input, Output and CustomStatus, which are otherwise nil.
	Payloads bool
}

// Instances lists runs: the newest first or, with an IDPrefix, ordered by id.
func (c *Client) Instances(ctx context.Context, f InstanceFilter) iter.Seq2[Instance, error] {
	fetchPage := func(cursor string) ([]*protocol.OrchestrationState, string, error) {
		statuses, err := parseStatuses(f.Statuses)
		if err != nil {
			return nil, "", err
		}
		reply, err := c.sendIdempotent(ctx, model.NewListRunsCall(model.RunQuery{
			Statuses:        statuses,
			CreatedFrom:     protocol.OptionalTime(f.CreatedFrom),
			CreatedTo:       protocol.OptionalTime(f.CreatedTo),
			IDPrefix:        f.IDPrefix,
			IncludePayloads: f.Payloads,
			PageSize:        pageSize,
			Cursor:          cursor,
		}))
		page := reply.GetInstances()
		return page.GetOrchestrationState(), page.GetContinuationToken().GetValue(), err
	}
	return iteratePages(fetchPage, func(state *protocol.OrchestrationState) (Instance, error) {
		return newInstance(state), nil
	})
}

// EndedFilter selects the finished runs that ended at or after From, and before To. A zero field matches all.
type EndedFilter struct {
	Statuses []Status
	From, To time.Time
}

// EndedIDs lists the ids of finished runs, by descending completion time.
func (c *Client) EndedIDs(ctx context.Context, f EndedFilter) iter.Seq2[string, error] {
	fetchPage := func(cursor string) ([]string, string, error) {
		statuses, err := parseStatuses(f.Statuses)
		if err != nil {
			return nil, "", err
		}
		reply, err := c.sendIdempotent(ctx, model.NewListFinishedIDsCall(model.FinishedRunQuery{
			Statuses:      statuses,
			CompletedFrom: protocol.OptionalTime(f.From),
			CompletedTo:   protocol.OptionalTime(f.To),
			PageSize:      pageSize,
			Cursor:        cursor,
		}))
		page := reply.GetIds()
		return page.GetInstanceIds(), page.GetLastInstanceKey().GetValue(), err
	}
	return iteratePages(fetchPage, func(id string) (string, error) { return id, nil })
}

// EntityFilter selects entities. Each field that is set must match, so the zero value selects all that have a state.
type EntityFilter struct {
	KeyPrefix                string
	ModifiedFrom, ModifiedTo time.Time
	// Stateless also selects entities that have a lock or queued operations, but no state.
	Stateless bool
}

// List lists entities with their states, ordered by key. An entity whose state does not decode as an S is
// yielded with an error, and the iteration continues.
func List[S any](
	ctx context.Context, c *Client, entity Entity[S], f EntityFilter,
) iter.Seq2[EntityInfo[S], error] {
	fetchPage := func(cursor string) ([]*protocol.EntityMetadata, string, error) {
		prefix := entity.Key(f.KeyPrefix)
		if err := prefix.validateKey(); err != nil {
			return nil, "", err
		}
		reply, err := c.sendIdempotent(ctx, model.NewListEntitiesCall(model.EntityQuery{
			IDPrefix:         prefix.id,
			ModifiedFrom:     protocol.OptionalTime(f.ModifiedFrom),
			ModifiedTo:       protocol.OptionalTime(f.ModifiedTo),
			IncludeState:     true,
			IncludeStateless: f.Stateless,
			PageSize:         pageSize,
			Cursor:           cursor,
		}))
		page := reply.GetEntities()
		return page.GetEntities(), page.GetContinuationToken().GetValue(), err
	}
	return iteratePages(fetchPage, func(metadata *protocol.EntityMetadata) (EntityInfo[S], error) {
		return newEntityInfo(Key[S]{entity: entity.decl, id: metadata.InstanceId}, metadata)
	})
}
