package cache

import (
	"context"
	"errors"
	"time"
)

// leaseTTL is the longest duration of a load whose result is still stored.
const leaseTTL = 5 * time.Minute

// Load returns an entry. On a miss it calls load and stores the result. Concurrent misses in this process share
// one call, which runs with the context of one caller; if that context ends, another caller takes over. An error
// of load is returned to all of them, and is not stored.
//
// A load that started before a removal or a write, in any process, is not stored after it, and is not shared with
// a later caller. A Redis failure is counted but not returned: load is called instead. A stored value that no
// longer decodes is replaced.
func (k Key[P, V]) Load(ctx context.Context, c *Cache, p P, load func(context.Context, P) (V, error)) (V, error) {
	var none V
	name, err := k.formatName(p)
	if err != nil {
		return none, err
	}
	value, found, err := k.get(ctx, c, name)
	if found {
		return value, nil
	}
	l := loadCall[P, V]{key: k, cache: c, name: name, parameter: p, load: load, offline: errors.Is(err, ErrUnavailable)}
	for ctx.Err() == nil {
		value, lease, found := l.acquireLease(ctx)
		if found {
			return value, nil
		}
		f, isLeader := c.inFlightLoads.join(name, lease)
		if isLeader {
			defer c.inFlightLoads.finish(f)
			return l.executeAsLeader(ctx, f)
		}
		select {
		case <-ctx.Done():
		case <-f.done:
			if f.err != nil {
				return none, f.err
			} else if f.result.found {
				return k.decode(c, name, f.result.value)
			}
		}
	}
	return none, ctx.Err()
}

// loadCall is one call of [Key.Load] that missed.
type loadCall[P, V any] struct {
	key       Key[P, V]
	cache     *Cache
	name      string
	parameter P
	load      func(context.Context, P) (V, error)
	offline   bool // Redis failed once during this call, and is not called again
}

// acquireLease asks the primary for the value, or else for the lease. Without Redis it returns neither.
func (l *loadCall[P, V]) acquireLease(ctx context.Context) (value V, lease string, found bool) {
	for range 2 {
		if l.offline {
			break
		}
		e, err := l.cache.store.lease(ctx, l.name)
		if l.offline = err != nil; !e.found {
			return value, e.lease, false
		}
		if value, err = l.key.decode(l.cache, l.name, e.value); err == nil {
			return value, "", true
		}
		l.offline = l.cache.store.remove(ctx, []string{l.name}, l.key.options) != nil
	}
	return value, "", false
}

// executeAsLeader loads the value for all callers of f. If it sets no outcome, as after a panic, they retry.
func (l *loadCall[P, V]) executeAsLeader(ctx context.Context, f *sharedLoad) (V, error) {
	// An earlier load may have finished between this caller's miss and its join.
	value, lease, found := l.acquireLease(ctx)
	if found {
		return value, nil
	}
	l.cache.loads.Add(1)
	value, err := l.load(ctx, l.parameter)
	if err != nil {
		if ctx.Err() == nil {
			f.err = err
		}
		return value, err
	}
	text, err := l.key.encode(l.cache, l.name, value)
	if err != nil {
		f.err = err
		return value, err
	}
	f.result = entry{value: text, found: true}
	if lease != "" {
		_ = l.cache.store.fill(context.WithoutCancel(ctx), l.name, lease, text, l.key.options.ttl) // the caller has its value
	}
	return value, nil
}
