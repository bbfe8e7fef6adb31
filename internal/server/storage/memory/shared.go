package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Shared is one node's handle on data in memory. It implements [storage.Shared]. Its scans stop as soon as they reach
// [storage.Range.Limit].
type Shared struct {
	data       *Store
	partitions int
	secret     []byte
	now        func() time.Time
	members    map[string]lease // guarded by data.mu
}

var _ storage.Shared = (*Shared)(nil)

type lease struct {
	storage.Member
	expires time.Time
}

// NewShared returns an empty store that reads the time from now. If partitions is 0, it uses
// [storage.DefaultPartitions].
func NewShared(partitions int, now func() time.Time) *Shared {
	return &Shared{
		data:       New(),
		partitions: cmp.Or(partitions, storage.DefaultPartitions),
		secret:     []byte(rand.Text()),
		now:        now,
		members:    map[string]lease{},
	}
}

// Reopen returns a new open handle on the same data and members, as another node would have.
func (s *Shared) Reopen() *Shared {
	other := *s
	other.data = s.data.Reopen()
	return &other
}

// Partitions returns the partition count.
func (s *Shared) Partitions() int { return s.partitions }

// Secret returns random bytes that were generated when the store was created.
func (s *Shared) Secret() []byte { return s.secret }

// LocalHost returns a loopback address.
func (s *Shared) LocalHost() string { return "127.0.0.1" }

// Close closes this handle and its leased views. Data and members remain available to [Shared.Reopen].
func (s *Shared) Close() error { return s.data.Close() }

// Claim inserts or replaces the member m, with a new epoch and those of m.Partitions that are free.
func (s *Shared) Claim(ctx context.Context, m storage.Member) (storage.Member, error) {
	err := s.update(ctx, func() error {
		if err := s.checkPartitions(m.Partitions...); err != nil {
			return err
		}
		if m.Incarnation != 0 && s.members[m.Name].Incarnation != m.Incarnation {
			return storage.ErrFenced
		}
		m.Epoch = 1
		if counter, found := s.data.tree.Get(entry{key: storage.CounterKey}); found {
			m.Epoch += binary.BigEndian.Uint64(counter.value) >> storage.EpochShift
		}
		m.Incarnation = cmp.Or(m.Incarnation, m.Epoch)
		m.Partitions = s.listFreePartitions(m)
		s.members[m.Name] = lease{Member: cloneMember(m), expires: s.now().Add(storage.LeaseTime)}
		last := binary.BigEndian.AppendUint64(nil, (m.Epoch+1)<<storage.EpochShift-1)
		return s.data.applyLocked([]storage.Write{{Key: storage.CounterKey, Value: last}})
	})
	if err != nil {
		return storage.Member{}, err
	}
	return m, nil
}

func (s *Shared) listFreePartitions(m storage.Member) []int {
	free := map[int]bool{}
	for _, p := range m.Partitions {
		free[p] = true
	}
	for name, other := range s.members {
		for _, p := range other.Partitions {
			if name != m.Name {
				delete(free, p)
			}
		}
	}
	return slices.Sorted(maps.Keys(free))
}

// Renew extends the lease of the named member, removes the members whose leases have expired, and returns the rest.
func (s *Shared) Renew(ctx context.Context, name string) (membership storage.Membership, err error) {
	err = s.update(ctx, func() error {
		membership.Now = s.now()
		if own, found := s.members[name]; found {
			s.members[name] = lease{Member: own.Member, expires: membership.Now.Add(storage.LeaseTime)}
		}
		maps.DeleteFunc(s.members, func(_ string, l lease) bool { return !l.expires.After(membership.Now) })
		for _, name := range slices.Sorted(maps.Keys(s.members)) {
			membership.Members = append(membership.Members, cloneMember(s.members[name].Member))
		}
		return nil
	})
	return membership, err
}

// RemoveMember removes a member, if it exists.
func (s *Shared) RemoveMember(ctx context.Context, name string) error {
	return s.update(ctx, func() error {
		delete(s.members, name)
		return nil
	})
}

func (s *Shared) update(ctx context.Context, apply func() error) error {
	s.data.mu.Lock()
	defer s.data.mu.Unlock()
	if s.data.closed {
		return errClosed
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return apply()
}

func (s *Shared) checkPartitions(partitions ...int) error {
	for _, p := range partitions {
		if p < 0 || p >= s.partitions {
			return fmt.Errorf("memory store has no partition %d: it has %d", p, s.partitions)
		}
	}
	return nil
}

func cloneMember(m storage.Member) storage.Member {
	m.Certificate, m.Partitions = slices.Clone(m.Certificate), slices.Clone(m.Partitions)
	return m
}

// Get returns the value under key.
func (s *Shared) Get(key string) (value []byte, found bool, err error) { return s.data.Get(key) }

// Scan visits the keys of r in every partition.
func (s *Shared) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	return s.data.Scan(r, applyLimit(r.Limit, visit))
}

// applyLimit wraps visit so that the scan stops after the row that reaches limit.
func applyLimit(limit storage.ScanLimit, visit func(key, value []byte) bool) func(key, value []byte) bool {
	var seen storage.ScanLimit
	return func(key, value []byte) bool {
		seen.Rows++
		seen.Bytes += len(value)
		return visit(key, value) && (limit.Rows <= 0 || seen.Rows < limit.Rows) &&
			(limit.Bytes <= 0 || seen.Bytes < limit.Bytes)
	}
}

// Prefetch reads keys, and skips values above [storage.PrefetchBytes].
func (s *Shared) Prefetch(keys []string, visit func(key string, value []byte, found bool)) error {
	for _, key := range keys {
		value, found, err := s.Get(key)
		if err != nil {
			return err
		}
		if len(value) <= storage.PrefetchBytes {
			visit(key, value, found)
		}
	}
	return nil
}
