package eventloop

import (
	"time"

	"github.com/perdure-dev/perdure/internal/server/dispatch"
)

// maxCommitDelay bounds how long a commit waits for slow orchestration tasks.
const maxCommitDelay = time.Millisecond

// commitDelay postpones a commit for the orchestration tasks that were in flight when it became possible.
// Their results cancel most of its writes, an inbox entry and a task each, and would otherwise wait for a
// second fsync behind it. It never delays more replies than there are such tasks, or a busy engine would
// process all its work as one convoy.
type commitDelay struct {
	batch    *dispatch.InFlightBatch // nil unless a commit is being delayed
	deadline time.Time
}

// shouldWait reports whether a commit with replyCount replies must still wait.
func (d *commitDelay) shouldWait(now time.Time, dispatcher *dispatch.Dispatcher, replyCount int) bool {
	if d.batch == nil {
		d.batch = dispatcher.TakeInFlightBatch()
		d.deadline = now.Add(maxCommitDelay)
	}
	if taskCount := d.batch.PendingCount(); taskCount > 0 && taskCount >= replyCount && now.Before(d.deadline) {
		return true
	}
	d.batch = nil
	return false
}

// getDeadline returns when the current delay ends at the latest, and whether there is one.
func (d *commitDelay) getDeadline() (time.Time, bool) { return d.deadline, d.batch != nil }
