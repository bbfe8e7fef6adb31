package memory

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

type leasedStore struct {
	shared *Shared
	ctx    context.Context
	member storage.Member
	closed atomic.Bool
}

// Leased implements [storage.Shared].
func (s *Shared) Leased(ctx context.Context, m storage.Member) storage.Store {
	return &leasedStore{shared: s, ctx: ctx, member: cloneMember(m)}
}

func (l *leasedStore) checkOpen() error {
	if l.closed.Load() {
		return errClosed
	}
	return context.Cause(l.ctx)
}

func (l *leasedStore) Get(key string) (value []byte, found bool, err error) {
	if err := l.checkOpen(); err != nil {
		return nil, false, err
	}
	return l.shared.Get(key)
}

func (l *leasedStore) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	if err := l.checkOpen(); err != nil {
		return err
	}
	isVisible := func(e entry) bool {
		skipped := slices.ContainsFunc(r.Skip, func(part storage.Range) bool { return part.Contains(e.key) })
		return !skipped && (!storage.IsPartitioned(e.key) || slices.Contains(l.member.Partitions, e.partition))
	}
	return l.shared.data.scan(r, isVisible, applyLimit(r.Limit, visit))
}

func (l *leasedStore) Prefetch(keys []string, visit func(key string, value []byte, found bool)) error {
	if err := l.checkOpen(); err != nil {
		return err
	}
	return l.shared.Prefetch(keys, visit)
}

func (l *leasedStore) Commit(writes []storage.Write) error {
	if err := l.checkOpen(); err != nil {
		return err
	}
	s := l.shared
	return s.update(l.ctx, func() error {
		if current, found := s.members[l.member.Name]; !found || current.Epoch != l.member.Epoch {
			return storage.ErrFenced
		}
		for _, w := range writes {
			if len(w.Key) > storage.MaxKeyBytes && !w.Delete {
				return fmt.Errorf("cannot write a key of %d bytes", len(w.Key))
			}
			if err := s.checkPartitions(w.Partition); err != nil && !w.Delete && storage.IsPartitioned(w.Key) {
				return err
			}
		}
		return s.data.applyLocked(writes)
	})
}

func (l *leasedStore) Close() error {
	if l.closed.Swap(true) {
		return errClosed
	}
	return nil
}
