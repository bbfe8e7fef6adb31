package cache

import (
	"context"
	"sync/atomic"
	"time"
)

// deadlines bounds calls to Redis. Calls that start at about the same time share one context,
// because a timer for each would cost as much as a tracked read does.
type deadlines struct {
	timeout time.Duration
	latest  atomic.Pointer[sharedDeadline]
}

type sharedDeadline struct {
	ctx       context.Context
	startedAt time.Time
}

// newContext returns a context that ends after d.timeout, or up to a tenth earlier. It is detached from ctx. If
// ctx has a deadline, the timeout is at most half of the remaining time, so that the caller can still proceed
// without Redis; isShortened reports that case.
func (d *deadlines) newContext(ctx context.Context) (bounded context.Context, release context.CancelFunc, isShortened bool) {
	if deadline, ok := ctx.Deadline(); ok {
		if half := time.Until(deadline) / 2; half < d.timeout {
			bounded, release = context.WithTimeout(context.Background(), half)
			return bounded, release, true
		}
	}
	shared := d.latest.Load()
	if shared == nil || time.Since(shared.startedAt) > d.timeout/10 {
		fresh, cancel := context.WithCancel(context.Background())
		time.AfterFunc(d.timeout, cancel)
		shared = &sharedDeadline{ctx: fresh, startedAt: time.Now()}
		d.latest.Store(shared)
	}
	return shared.ctx, func() {}, false
}
