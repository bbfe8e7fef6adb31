// Package storage defines the ordered, durable key-value store beneath the engine.
// Keys, indexes and queries are written once, above it.
package storage

import (
	"slices"
	"strings"
)

// FormatVersion names the layout of keys and records that this build reads and
// writes. A store with a newer version is rejected. A store with an older version is
// upgraded when it is opened, after which older builds reject it.
//
// The keys and records of every older format are valid in this one, so neither an upgrade nor a
// restore rewrites them. A format that breaks this must convert them in both.
const FormatVersion = 2

// Reader reads an ordered map. Reads may run concurrently with each other and with a commit.
type Reader interface {
	// Get returns the value of key. The caller may retain the value but must not modify it.
	Get(key string) (value []byte, found bool, err error)

	// Scan visits the keys of r in order, from one snapshot, until visit returns false. key and value are valid only
	// during the call of visit, which must not use the store.
	Scan(r Range, visit func(key, value []byte) bool) error
}

// Store is an ordered map with atomic, durable writes. There is never more than one Commit at a time.
type Store interface {
	Reader

	// Commit applies writes atomically, and returns when they are durable. The order of writes is irrelevant. Keys must
	// be distinct, not empty, and must not begin with four 0xff bytes.
	//
	// Reads may see the writes before Commit returns. After an error the outcome is unknown; later reads return the
	// durable state, or fail.
	Commit(writes []Write) error

	// Close releases the store. Later calls fail.
	Close() error
}

// Range is the half-open key interval [Start, End).
type Range struct {
	Start, End string
	Reverse    bool
	// Limit allows a store that fetches rows before it visits them to end the scan early. The zero value means no
	// limit.
	Limit ScanLimit
	// Skip lists disjoint subranges, in ascending order, that a forward scan with a Limit may omit. The store can then
	// avoid reading the dead rows in them.
	Skip []Range
}

// ScanLimit is reached after Rows rows, or when their values total Bytes bytes. A zero field means no limit.
type ScanLimit struct{ Rows, Bytes int }

// Contains reports whether key lies in the range.
func (r Range) Contains(key string) bool { return r.Start <= key && key < r.End }

// Write sets or deletes one key. The store may keep Value.
type Write struct {
	Key    string
	Value  []byte
	Delete bool
	// New asserts that Key does not exist, which saves some stores a lookup.
	New bool
	// Partition is used only by a [Shared] store, when it sets a key for which [IsPartitioned] is true.
	Partition int
}

// SortWrites returns a copy of writes, sorted by key.
func SortWrites(writes []Write) []Write {
	writes = slices.Clone(writes)
	slices.SortFunc(writes, func(a, b Write) int { return strings.Compare(a.Key, b.Key) })
	return writes
}
