// Package memory implements a store in memory, for tests. It starts no goroutines or timers, so it can run under
// testing/synctest.
package memory

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var errClosed = errors.New("memory store is closed")

// Store is a handle on data in memory. It implements [storage.Store].
type Store struct {
	mu     *sync.RWMutex // shared by all handles on tree; also guards closed
	tree   *btree.BTreeG[entry]
	closed bool
}

type entry struct {
	key       string
	value     []byte
	partition int
}

// New returns an empty store.
func New() *Store {
	const degree = 32
	byKey := func(a, b entry) bool { return a.key < b.key }
	return &Store{mu: new(sync.RWMutex), tree: btree.NewG(degree, byKey)}
}

// Reopen returns a new open handle on the same data, which simulates a restart. It does not open or close s.
func (s *Store) Reopen() *Store {
	return &Store{mu: s.mu, tree: s.tree}
}

// Get returns the value under key.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, false, errClosed
	}
	e, found := s.tree.Get(entry{key: key})
	return e.value, found, nil
}

// Scan visits the keys of r in order until visit returns false.
func (s *Store) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	return s.scan(r, func(entry) bool { return true }, visit)
}

func (s *Store) scan(r storage.Range, isVisible func(entry) bool, visit func(key, value []byte) bool) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return errClosed
	}
	var key []byte // reused, so that tests detect a caller that retains it
	step := func(e entry) bool {
		if !r.Contains(e.key) {
			return r.Reverse && e.key == r.End // a descending scan starts at End, which is exclusive
		}
		if !isVisible(e) {
			return true
		}
		key = append(key[:0], e.key...)
		return visit(key, e.value)
	}
	if r.Reverse {
		s.tree.DescendLessOrEqual(entry{key: r.End}, step)
	} else {
		s.tree.AscendGreaterOrEqual(entry{key: r.Start}, step)
	}
	return nil
}

// Commit applies writes atomically. Like the persistent stores, it rejects the empty key.
func (s *Store) Commit(writes []storage.Write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return s.applyLocked(writes)
}

func (s *Store) applyLocked(writes []storage.Write) error {
	if slices.ContainsFunc(writes, func(w storage.Write) bool { return w.Key == "" }) {
		return errors.New("cannot write the empty key")
	}
	for _, w := range writes {
		if w.New && s.tree.Has(entry{key: w.Key}) { // so that every test verifies Write.New
			return fmt.Errorf("write of key %q has New set, but the key exists", w.Key)
		}
	}
	for _, w := range writes {
		if w.Delete {
			s.tree.Delete(entry{key: w.Key})
		} else {
			s.tree.ReplaceOrInsert(entry{key: w.Key, value: w.Value, partition: w.Partition})
		}
	}
	return nil
}

// Close closes this handle. The data remains available to [Store.Reopen].
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.closed = true
	return nil
}
