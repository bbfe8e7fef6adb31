package eventloop

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Commit holds a loop's writes since its previous commit, and the replies that depend on them.
type Commit struct {
	clock        func() time.Time
	leaseManager LeaseManager
	lease        Lease
	writes       []storage.Write
	replies      []pendingReply
}

// Run makes the writes durable, and then releases the replies without involving
// the loop. It may run concurrently with the loop's next steps.
func (c *Commit) Run() error {
	if c.usesStore() {
		if err := c.lease.Store.Commit(c.writes); err != nil {
			return err
		}
	}
	now := c.clock().UnixNano()
	for _, pending := range c.replies {
		if offer := pending.reply.GetWork().GetSpeculationOffer(); offer != nil {
			offer.SentAt = now // or the worker's estimate of the engine's clock would lag by the commit's duration
		}
		pending.to.Deliver(pending.reply)
	}
	c.replies = resetSlice(c.replies)

	c.notifyOutboxes()
	return nil
}

// notifyOutboxes reports the partitions for which the commit has written outbox messages.
func (c *Commit) notifyOutboxes() {
	var partitions []int
	for _, w := range c.writes {
		if w.Key[0] == storage.OutboxTable && !w.Delete && !slices.Contains(partitions, w.Partition) {
			partitions = append(partitions, w.Partition)
		}
	}
	if len(partitions) > 0 {
		slices.Sort(partitions)
		c.leaseManager.NotifyOutbox(partitions)
	}
}

// usesStore is true even for reads, if the store is shared. The empty commit proves
// that the lease was still valid after them, without relying on any clock.
func (c *Commit) usesStore() bool {
	return len(c.writes) > 0 || (c.lease.Assignment.IsShared() && len(c.replies) > 0)
}

// beginCommit must follow the end of the last commit.
func (l *Loop) beginCommit() *Commit {
	l.inFlight = &Commit{
		clock:        l.config.Clock,
		leaseManager: l.leaseManager,
		lease:        l.lease,
		writes:       l.machine.Flush(),
		replies:      l.replyBuffer.takeReplies(),
	}
	l.timerPause = 0
	return l.inFlight
}

// endCommit ends the commit in flight. If that failed, its replies return to the buffer.
func (l *Loop) endCommit() {
	l.replyBuffer.restoreReplies(l.inFlight.replies)
	l.inFlight = nil
}

// commitNow blocks the loop until all its writes are durable. That takes
// a second commit if the first has released a rate limit's permits late.
func (l *Loop) commitNow() error {
	for range 2 {
		err := l.beginCommit().Run()
		l.endCommit()
		if err != nil {
			return err
		}
		l.machine.RecordRelease()
	}
	return nil
}

// CompleteCommit reports the result of the commit that Step returned. A Step must follow.
func (l *Loop) CompleteCommit(err error) {
	l.endCommit()
	if err != nil {
		l.enterFailedState(err)
	}
}
