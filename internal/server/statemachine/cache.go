package statemachine

import (
	"container/list"

	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// cache is an LRU cache of decoded runs and entities. A modified entry is encoded once per flush, regardless of
// the number of commands that modified it.
type cache struct {
	byKey   map[cacheKey]cacheEntry
	recency list.List    // of cacheEntry, most recently used first
	touched []cacheEntry // since the last trim
	dirty   []cacheEntry // since the last flush
	bytes   int
}

type cacheKey struct {
	table kv.Table
	Ref
}

type cacheEntry interface {
	getMetadata() *cacheMetadata
	estimateBytes() int
	// save writes the record, and reports whether the entry should stay cached.
	save(*Machine) (keep bool)
}

type cacheMetadata struct {
	key            cacheKey
	element        *list.Element // nil after eviction
	bytes          int
	touched, dirty bool
}

// entryOverheadBytes is the size of an entry's structs, strings and map slot, from a heap profile of idle runs.
const entryOverheadBytes = 1280

func (s *cacheMetadata) getMetadata() *cacheMetadata { return s }

func newCache() cache { return cache{byKey: map[cacheKey]cacheEntry{}} }

func (c *cache) get(key cacheKey) (cacheEntry, bool) {
	entry, ok := c.byKey[key]
	if ok {
		c.recency.MoveToFront(entry.getMetadata().element)
		c.touch(entry)
	}
	return entry, ok
}

func (c *cache) has(key cacheKey) bool { return c.byKey[key] != nil }

func (c *cache) add(key cacheKey, entry cacheEntry) {
	*entry.getMetadata() = cacheMetadata{key: key, element: c.recency.PushFront(entry)}
	c.byKey[key] = entry
	c.touch(entry)
}

func (c *cache) touch(entry cacheEntry) {
	if s := entry.getMetadata(); !s.touched {
		s.touched = true
		c.touched = append(c.touched, entry)
	}
}

func (c *cache) markDirty(entry cacheEntry) {
	if s := entry.getMetadata(); !s.dirty {
		s.dirty = true
		c.dirty = append(c.dirty, entry)
	}
}

// remove evicts an entry without saving it.
func (c *cache) remove(entry cacheEntry) {
	s := entry.getMetadata()
	delete(c.byKey, s.key)
	c.recency.Remove(s.element)
	c.bytes -= s.bytes
	s.element, s.dirty = nil, false
}

func (c *cache) retainOnly(keep func(id string) bool) {
	for key, entry := range c.byKey {
		if !keep(key.ID) {
			c.remove(entry)
		}
	}
}

// trim evicts entries until the size is at most limit. It runs between commands, when nothing references an entry.
func (c *cache) trim(m *Machine, limit int) {
	for _, entry := range c.touched {
		if s := entry.getMetadata(); s.element != nil {
			weight := entry.estimateBytes()
			c.bytes += weight - s.bytes
			s.bytes, s.touched = weight, false
		}
	}
	c.touched = clearSlice(c.touched)

	for c.bytes > limit {
		oldest := c.recency.Back().Value.(cacheEntry)
		if oldest.getMetadata().dirty {
			oldest.save(m)
		}
		c.remove(oldest)
	}
}

func (c *cache) saveAll(m *Machine) {
	for _, entry := range c.dirty {
		if s := entry.getMetadata(); s.dirty {
			s.dirty = false
			if !entry.save(m) {
				c.remove(entry)
			}
		}
	}
	c.dirty = clearSlice(c.dirty)
}
