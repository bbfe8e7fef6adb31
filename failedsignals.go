package perdure

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// FailedSignal is a dead-lettered signal: its operation returned an error at its last attempt, or was skipped.
// It did not change the state. The server retains the last 1,000 of each entity, for 14 days by default.
type FailedSignal struct {
	// EntityID is the entity's [Key.ID]. ID identifies the signal among that entity's failed ones.
	EntityID, ID string
	// Operation is the name as it was sent.
	Operation string
	// Input is nil if there was none.
	Input    json.RawMessage
	Failure  *Failure
	Attempts int
	FailedAt time.Time
}

// FailedSignals lists the failed signals of the entity with the [Key.ID] entityID, oldest first. An empty
// entityID lists those of all entities, grouped by entity. It requires Perdure's stream transport.
func (c *Client) FailedSignals(ctx context.Context, entityID string) iter.Seq2[FailedSignal, error] {
	fetchPage := func(cursor string) ([]*protocol.FailedSignal, string, error) {
		reply, err := c.sendIdempotent(ctx, model.NewListFailedSignalsCall(entityID, cursor))
		page := reply.GetFailedSignals()
		return page.GetSignals(), page.GetContinuationToken(), err
	}
	return iteratePages(fetchPage, func(s *protocol.FailedSignal) (FailedSignal, error) {
		return FailedSignal{
			EntityID:  s.InstanceId,
			ID:        s.Id,
			Operation: s.Operation,
			Input:     toRawMessage(s.Input),
			Failure:   decodeFailure(s.FailureDetails),
			Attempts:  int(s.Attempts),
			FailedAt:  protocol.ToTime(s.FailedAt),
		}, nil
	})
}

// RetrySignal moves a [FailedSignal] to the end of its entity's queue, with the same [EntityContext.RequestID]
// and an attempt count of zero. For an unknown id the error is [ErrNotFound]. It requires Perdure's stream
// transport.
func (c *Client) RetrySignal(ctx context.Context, entityID, id string) error {
	return c.sendDeduplicated(ctx, model.NewRetrySignalCall(entityID, id))
}

// DiscardSignal deletes a [FailedSignal]. For an unknown id the error is [ErrNotFound]. It requires Perdure's
// stream transport.
func (c *Client) DiscardSignal(ctx context.Context, entityID, id string) error {
	return c.sendDeduplicated(ctx, model.NewDiscardSignalCall(entityID, id))
}

// SkipOperation fails the operation that blocks an entity's queue, so that the later ones run. That is an
// operation that no connected worker has a handler for, one that has stalled or is parked, or a signal between
// two attempts. Its caller receives [ErrSkipped], and a signal becomes a [FailedSignal]. If the queue is not
// blocked, the error is [ErrWrongStatus]. [Client.Waits] shows the operation. It requires Perdure's stream
// transport.
func (c *Client) SkipOperation(ctx context.Context, entityID string) error {
	return c.sendDeduplicated(ctx, model.NewSkipOperationCall(entityID))
}
