package cache

import (
	"context"
	"time"
)

// Get reads an entry. A stored zero value is found; on an error nothing is.
func (k Key[P, V]) Get(ctx context.Context, c *Cache, p P) (value V, found bool, err error) {
	name, err := k.formatName(p)
	if err != nil {
		return value, false, err
	}
	return k.get(ctx, c, name)
}

func (k Key[P, V]) get(ctx context.Context, c *Cache, name string) (value V, found bool, err error) {
	e, err := c.store.get(ctx, name, k.options)
	if err != nil {
		return value, false, err
	}
	return k.decodeEntry(c, name, e)
}

func (k Key[P, V]) decodeEntry(c *Cache, name string, e entry) (value V, found bool, err error) {
	if !e.found {
		c.misses.Add(1)
		return value, false, nil
	}
	if value, err = k.decode(c, name, e.value); err != nil {
		return value, false, err
	}
	c.hits.Add(1)
	return value, true, nil
}

// Result is one answer of [Key.GetMany].
type Result[V any] struct {
	Value V
	Found bool
}

// GetMany reads entries in one round trip, though not at one instant, and returns them in order.
func (k Key[P, V]) GetMany(ctx context.Context, c *Cache, parameters ...P) ([]Result[V], error) {
	names, err := k.formatNames(parameters)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	entries, err := c.store.getMany(ctx, names, k.options)
	if err != nil {
		return nil, err
	}
	results := make([]Result[V], len(entries))
	for i, e := range entries {
		if results[i].Value, results[i].Found, err = k.decodeEntry(c, names[i], e); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Set writes an entry, with the key's default time to live. It writes whatever has been removed
// meanwhile, so store what you read from elsewhere with [Key.Load].
func (k Key[P, V]) Set(ctx context.Context, c *Cache, p P, value V) error {
	return k.SetFor(ctx, c, p, value, k.options.ttl)
}

// SetFor is [Key.Set] with a time to live of its own, which must be positive.
func (k Key[P, V]) SetFor(ctx context.Context, c *Cache, p P, value V, ttl time.Duration) error {
	name, text, err := k.encodeEntry(c, p, value)
	if err != nil {
		return err
	}
	if err := checkTTL(name, ttl); err != nil {
		return err
	}
	c.inFlightLoads.forget(name)
	return c.store.set(ctx, name, text, ttl, k.options)
}

// Add writes an entry unless it exists or is being loaded. Among concurrent callers in all processes, only one
// gets true.
func (k Key[P, V]) Add(ctx context.Context, c *Cache, p P, value V) (added bool, err error) {
	name, text, err := k.encodeEntry(c, p, value)
	if err != nil {
		return false, err
	}
	return c.store.add(ctx, name, text, k.options.ttl)
}

func (k Key[P, V]) encodeEntry(c *Cache, p P, value V) (name, text string, err error) {
	if name, err = k.formatName(p); err == nil {
		text, err = k.encode(c, name, value)
	}
	return name, text, err
}

// Remove removes entries, and prevents in-flight loads in any process from storing them. It calls Redis even
// during a pause. After an error any of the entries may remain, so retry the call.
func (k Key[P, V]) Remove(ctx context.Context, c *Cache, parameters ...P) error {
	names, err := k.formatNames(parameters)
	if err != nil {
		return err
	}
	c.inFlightLoads.forget(names...)
	return c.store.remove(ctx, names, k.options)
}
