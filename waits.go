package perdure

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
)

// WaitKind is the kind of a [Wait].
type WaitKind string

// The kinds of wait.
const (
	WaitStart     WaitKind = "start"     // its scheduled time
	WaitTurn      WaitKind = "turn"      // an orchestration task
	WaitResume    WaitKind = "resume"    // it is suspended
	WaitTimer     WaitKind = "timer"     // also one that lost a race, since timers cannot be cancelled
	WaitEvent     WaitKind = "event"     // only Go orchestrations give the name
	WaitActivity  WaitKind = "activity"  // queued or running
	WaitChild     WaitKind = "child"     // the name is the child's id
	WaitEntity    WaitKind = "entity"    // the result of a call; the name is the entity's id
	WaitLock      WaitKind = "lock"      // the name is the entity's id
	WaitOperation WaitKind = "operation" // for an entity: the next in its queue, by name in lower case
)

// Wait is one pending item that an unfinished run waits for. A field that does not apply is zero.
type Wait struct {
	Kind          WaitKind
	Name, Version string
	// Until is when a timer or a start is due, a signal is retried, or RateLimit has its next permit.
	Until time.Time
	// LockedBy is the id of the run that holds the entity's lock.
	LockedBy string
	// NoWorker means that no connected worker handles this name and version.
	NoWorker bool
	// Parked means that the task waits for [Client.RetryParked].
	Parked bool
	// Stalled is the reason why a worker abandoned the task.
	Stalled   string
	RateLimit string
}

// String describes the wait in one phrase, with every field that is set.
func (w Wait) String() string { return model.Wait[WaitKind](w).String() }

// Waits returns what the run id waits for, which is nothing if it has finished. It lists up to 100 of the run's
// pending calls and timers, and more is the number of the rest. If id is a [Key.ID], it returns what that
// entity's queue waits for. It requires Perdure's stream transport.
func (c *Client) Waits(ctx context.Context, id string) (waits []Wait, more int, err error) {
	reply, err := c.sendIdempotent(ctx, model.NewGetWaitsCall(id))
	for _, w := range reply.GetWaits().GetWaits() {
		waits = append(waits, Wait(model.NewWait[WaitKind](w)))
	}
	return waits, int(reply.GetWaits().GetOmitted()), err
}
