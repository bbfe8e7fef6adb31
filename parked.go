package perdure

import (
	"context"
	"iter"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// ParkedWork is a poison task: the engine has stopped delivering it because it repeatedly crashed its worker.
type ParkedWork struct {
	// ID is the id of the run or entity that the task blocks.
	ID string
	// Kind is "orchestration", "activity" or "entity". Name is in lower case.
	Kind, Name string
	// Losses is the crash count: the number of workers that disconnected while they ran the task.
	Losses int
	// Since is when the task was parked.
	Since time.Time
}

// Parked lists the parked tasks. It requires Perdure's stream transport.
func (c *Client) Parked(ctx context.Context) iter.Seq2[ParkedWork, error] {
	fetchPage := func(cursor string) ([]*protocol.ParkedTask, string, error) {
		reply, err := c.sendIdempotent(ctx, model.NewListParkedCall(cursor))
		page := reply.GetParked()
		return page.GetParked(), page.GetContinuationToken(), err
	}
	return iteratePages(fetchPage, func(task *protocol.ParkedTask) (ParkedWork, error) {
		return ParkedWork{
			ID:     task.InstanceId,
			Kind:   task.Kind,
			Name:   task.Name,
			Losses: int(task.CrashCount),
			Since:  protocol.ToTime(task.Since),
		}, nil
	})
}

// RetryParked redelivers the parked tasks of the run or entity id. It requires Perdure's stream transport.
func (c *Client) RetryParked(ctx context.Context, id string) error {
	_, err := c.sendIdempotent(ctx, model.NewRetryParkedCall(id))
	return err
}
