package pebble

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// maxCommitBytes is below the batch size at which Pebble panics: 4 GiB, or 2 GiB on a 32-bit machine.
const maxCommitBytes = 1 << 30

// Get returns the value under key.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	err = s.withDatabase(func(db *database) error {
		if c, changed := db.journal.getChange(key); changed {
			found = !c.Delete
			if found {
				value = c.Value
			}
			return nil
		}
		borrowed, closer, err := db.Get(asReadOnlyBytes(key))
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		value, found = bytes.Clone(borrowed), true
		return closer.Close()
	})
	if err != nil {
		return nil, false, err
	}
	return value, found, nil
}

// Scan visits the keys of r in order until visit returns false.
func (s *Store) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	return s.withDatabase(func(db *database) (err error) {
		if r.Start >= r.End {
			return nil // Pebble treats an empty upper bound as unbounded
		}
		it, err := db.journal.newIterator(r)
		if err != nil {
			return err
		}
		defer func() { err = it.Close() }() // returns any error that ended the loop
		first, next := it.First, it.Next
		if r.Reverse {
			first, next = it.Last, it.Prev
		}
		visiting := false
		defer func() {
			if !visiting {
				return
			}
			if r := recover(); r != nil {
				panic(visitorPanic{value: r})
			}
		}()
		for ok := first(); ok; ok = next() {
			value, err := it.ValueAndErr()
			if err != nil {
				break
			}
			visiting = true
			more := visit(it.Key(), value)
			visiting = false
			if !more {
				break
			}
		}
		return nil
	})
}

// Commit applies writes atomically, and returns when they are synced to disk. It rejects the empty key, and writes
// whose total size exceeds 1 GiB.
func (s *Store) Commit(writes []storage.Write) error {
	size, err := validateWrites(writes)
	if err != nil {
		return s.wrapError(err)
	}
	return s.withDatabase(func(db *database) error { return db.journal.commit(writes, size) })
}

// validateWrites rejects writes that would make Pebble panic or corrupt the journal. It returns an upper bound on their
// encoded size.
func validateWrites(writes []storage.Write) (maxBytes int, err error) {
	const maxHeader = 11 // a kind and two lengths
	var size int64
	for _, w := range writes {
		if w.Key == "" { // breaks an assertion of the table writer, long after the commit
			return 0, errors.New("cannot write the empty key")
		}
		if w.Key >= journalKeyPrefix {
			return 0, fmt.Errorf("cannot write the key %q, which is reserved for the journal", w.Key)
		}
		size += maxHeader + int64(len(w.Key)) + int64(len(w.Value))
	}
	if size > maxCommitBytes {
		return 0, fmt.Errorf("commit of %d bytes exceeds the limit of %d", size, maxCommitBytes)
	}
	return int(size), nil
}

// asReadOnlyBytes avoids a copy for each key. Pebble never modifies a key argument.
func asReadOnlyBytes(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
