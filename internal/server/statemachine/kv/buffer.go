package kv

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Buffer lays uncommitted writes over the store, so that commands continue while a commit is in flight.
// It is not safe for concurrent use.
type Buffer struct {
	reader   storage.Reader
	prefetch prefetcher
	open     storage.Changes // since the last Seal
	sealed   storage.Changes // being committed
	bytes    int             // of open
}

// NewBuffer returns a buffer over reader that holds no writes.
func NewBuffer(reader storage.Reader) *Buffer {
	source, _ := reader.(storage.Prefetcher)
	return &Buffer{
		reader:   reader,
		prefetch: prefetcher{source: source},
		open:     storage.Changes{},
		sealed:   storage.Changes{},
	}
}

// Reader returns the store, without the uncommitted writes.
func (b *Buffer) Reader() storage.Reader { return b.reader }

// UnsealedBytes returns about the size of the writes that the next Seal returns.
func (b *Buffer) UnsealedBytes() int { return b.bytes }

func (b *Buffer) getChange(key string) (storage.Change, bool) {
	change, found := b.open[key]
	if !found {
		change, found = b.sealed[key]
	}
	return change, found
}

// Get returns the value under key. The caller must not change it.
func (b *Buffer) Get(key string) (value []byte, found bool) {
	if change, ok := b.getChange(key); ok {
		return change.Value, !change.Delete
	}
	if change, ok := b.takeFetched(key); ok {
		return change.Value, !change.Delete
	}
	value, found, err := b.reader.Get(key)
	Must(err)
	return value, found
}

// Read decodes the value under key into record, and reports whether there is one.
func (b *Buffer) Read(key string, record protocol.Record) bool {
	value, found := b.Get(key)
	if found {
		Must(record.UnmarshalVT(value))
	}
	return found
}

// Put writes a key that may exist.
func (b *Buffer) Put(key string, value []byte) { b.Set(key, value, true) }

// Insert writes a key that is known not to exist. If it is deleted before the next Seal, the store never sees it.
func (b *Buffer) Insert(key string, value []byte) { b.Set(key, value, false) }

// Set is Put if mayExist is true, and otherwise Insert.
func (b *Buffer) Set(key string, value []byte, mayExist bool) {
	b.open.Add(key, storage.Change{Value: value, New: !mayExist})
	b.bytes += len(key) + len(value)
}

// Delete removes key, whether or not it exists.
func (b *Buffer) Delete(key string) {
	b.open.Add(key, storage.Change{Delete: true})
	b.bytes += len(key)
}

// Seal returns the writes since the last Seal, merged and in no order. Reads
// see them in the buffer until the next Seal, by when they must be committed.
func (b *Buffer) Seal() []storage.Write {
	writes := make([]storage.Write, 0, len(b.open))
	b.prefetch.queuedKeys = nil
	for key, change := range b.open {
		delete(b.prefetch.fetched, key)
		writes = append(writes, storage.Write{Key: key, Value: change.Value, Delete: change.Delete, New: change.New})
	}

	// A map never shrinks, and one that a burst has grown is slow to clear and to iterate.
	const maxReusedKeys = 4096
	if len(b.sealed) > maxReusedKeys {
		b.sealed = storage.Changes{}
	}
	clear(b.sealed)
	b.open, b.sealed = b.sealed, b.open
	b.bytes = 0
	return writes
}
