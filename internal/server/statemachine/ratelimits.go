package statemachine

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// rateLimiter is the log of the recent permits of a rate limit. A log is exact for every window, whereas a token
// bucket admits up to twice the count.
type rateLimiter struct {
	cacheMetadata
	protocol.RateLimiter
	ref     Ref
	permits kv.Mailbox[protocol.Permit, *protocol.Permit]
}

// firstPermit is the earliest permit that a limiter granted in one commit.
type firstPermit struct {
	limiter Ref
	at      int64
}

func (m *Machine) getRateLimiter(ref Ref) *rateLimiter {
	key := cacheKey{table: kv.RateLimiterTable, Ref: ref}
	if entry, ok := m.cache.get(key); ok {
		return entry.(*rateLimiter)
	}
	l := &rateLimiter{ref: ref}
	m.db.Read(kv.RateLimiterTable.Key(ref), &l.RateLimiter)
	l.permits = kv.OpenMailbox[protocol.Permit](kv.PermitTable, ref, &l.Permits)
	m.cache.add(key, l)
	return l
}

func (l *rateLimiter) estimateBytes() int { return entryOverheadBytes + l.permits.EstimateBytes() }

func (l *rateLimiter) save(m *Machine) bool {
	m.db.Put(kv.RateLimiterTable.Key(l.ref), kv.Encode(&l.RateLimiter))
	return true
}

// ForwardToRateLimit moves task to the partition of limit, unless this Machine owns that partition. A single log
// in the partition that delivers the tasks then enforces the limit for the whole cluster.
func (m *Machine) ForwardToRateLimit(task *protocol.Task, limit *protocol.RateLimit) (sent bool) {
	if m.Owns(limit.Name) {
		return false
	}
	m.dequeueTask(task)
	task.PartitionKey = limit.Name
	m.sendMessage(Ref{Hub: task.Hub, ID: limit.Name}, &protocol.Message_Retry{Retry: task})
	return true
}

// TakePermit allows one delivery of an activity, or returns the time at which to retry. The permit is part of the
// commit that the delivery waits for, so it survives a restart.
func (m *Machine) TakePermit(task *protocol.Task, limit *protocol.RateLimit) (retryAt time.Time, ok bool) {
	if !m.isActivityNeeded(task) {
		return time.Time{}, true // it will not be delivered
	}
	l, now, window := m.getRateLimiter(Ref{Hub: task.Hub, ID: limit.Name}), m.now.UnixNano(), limit.Window.AsDuration()
	m.cache.markDirty(l)
	if l.PausedUntil > now {
		return time.Unix(0, l.PausedUntil), false
	}
	for l.permits.Len() > 0 {
		oldest, _ := l.permits.At(m.db, 0)
		expires := oldest.At + int64(window)
		if l.Permits.Head < l.LateBefore {
			expires += l.Lateness
		}
		// Otherwise a stalled disk would release the permits of several windows at once.
		if expires <= now && m.isUnreleased(l.ref, oldest) {
			expires = now + int64(window)
		}
		if expires > now {
			if int64(l.permits.Len()) >= limit.Count {
				return time.Unix(0, expires), false
			}
			break
		}
		l.permits.Drop(m.db, 1)
	}
	// The window of a permit starts slightly later, to cover the commit and the network latency to the service.
	at := now + int64(min(window/20, time.Second))
	l.permits.Push(m.db, &protocol.Permit{At: at})
	if !slices.ContainsFunc(m.unflushedPermits, func(p firstPermit) bool { return p.limiter == l.ref }) {
		m.unflushedPermits = append(m.unflushedPermits, firstPermit{limiter: l.ref, at: at})
	}
	return time.Time{}, true
}

// isUnreleased reports whether a permit's delivery is still waiting for its commit.
func (m *Machine) isUnreleased(limiter Ref, permit *protocol.Permit) bool {
	covers := func(first firstPermit) bool { return first.limiter == limiter && first.at <= permit.At }
	return slices.ContainsFunc(m.inFlightPermits, covers) || slices.ContainsFunc(m.unflushedPermits, covers)
}

// RecordRelease records that the deliveries which waited for the last Flush were sent. If that took longer than
// their permits allowed for, the permits expire later.
func (m *Machine) RecordRelease() {
	for _, first := range m.inFlightPermits {
		if late := m.now.UnixNano() - first.at; late > 0 {
			l := m.getRateLimiter(first.limiter)
			if l.Permits.Head >= l.LateBefore {
				l.Lateness = 0
			}
			l.LateBefore, l.Lateness = l.Permits.Tail, max(l.Lateness, late)
			m.cache.markDirty(l)
		}
	}
	m.inFlightPermits = clearSlice(m.inFlightPermits)
}

// Throttle postpones a task that a service rejected. If limit is not nil, it also delays all tasks with that
// limit.
func (m *Machine) Throttle(task *protocol.Task, limit *protocol.RateLimit, delay time.Duration) {
	delay = min(max(delay, time.Millisecond), protocol.MaxRateWindow)
	if limit != nil && m.Owns(limit.Name) {
		l := m.getRateLimiter(Ref{Hub: task.Hub, ID: limit.Name})
		l.PausedUntil = max(l.PausedUntil, m.now.Add(delay).UnixNano())
		m.cache.markDirty(l)
	}
	m.Postpone(task, delay, "")
}
