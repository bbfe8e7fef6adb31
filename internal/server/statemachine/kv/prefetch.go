package kv

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// prefetcher saves round trips to a remote store. Commands announce the keys that they expect to read, and the
// first cache miss fetches many of them. An unused key costs only time.
type prefetcher struct {
	source     storage.Prefetcher // nil if reads are cheap
	queuedKeys []string
	fetched    storage.Changes // each until it is read, or a write of it is sealed
	bytes      int
}

const (
	prefetchKeys    = 1024
	maxFetchedBytes = 8 << 20
)

// Prefetch announces a read of key. No other node may write key.
func (b *Buffer) Prefetch(key string) {
	if b.CanPrefetch() {
		b.prefetch.queuedKeys = append(b.prefetch.queuedKeys, key)
	}
}

// CanPrefetch reports whether the store supports prefetching.
func (b *Buffer) CanPrefetch() bool { return b.prefetch.source != nil }

func (b *Buffer) isInMemory(key string) bool {
	_, changed := b.getChange(key)
	_, fetched := b.prefetch.fetched[key]
	return changed || fetched
}

// takeFetched returns the store's value for a key that the buffer has not changed.
func (b *Buffer) takeFetched(key string) (storage.Change, bool) {
	p := &b.prefetch
	c, ok := p.fetched[key]
	if !ok && len(p.queuedKeys) > 0 {
		b.fetch()
		c, ok = p.fetched[key]
	}
	delete(p.fetched, key)
	return c, ok
}

func (b *Buffer) fetch() {
	p := &b.prefetch
	if p.fetched == nil || p.bytes > maxFetchedBytes {
		p.fetched, p.bytes = storage.Changes{}, 0
	}
	n := min(len(p.queuedKeys), prefetchKeys)
	keys := slices.DeleteFunc(p.queuedKeys[:n:n], b.isInMemory)
	if p.queuedKeys = p.queuedKeys[n:]; len(keys) == 0 {
		return
	}
	Must(p.source.Prefetch(keys, func(key string, value []byte, found bool) {
		p.fetched[key] = storage.Change{Value: value, Delete: !found}
		p.bytes += len(key) + len(value) + MessageOverheadBytes
	}))
}

// PrefetchNumbered announces reads of the records of t with numbers in [first, end).
func (b *Buffer) PrefetchNumbered(t Table, ref Ref, first, end uint64) {
	for n := first; n < end && b.CanPrefetch(); n++ {
		b.Prefetch(t.NumberedKey(ref, n))
	}
}
