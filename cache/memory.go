package cache

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// entryOverhead is roughly what an entry costs beside its name and value.
	entryOverhead = 160
	// maxTTL prevents an expiry time from overflowing.
	maxTTL = 100 * 365 * 24 * time.Hour
)

// memory is the store in process.
type memory struct {
	items         *otter.Cache[string, item]
	maxEntryBytes int
}

type item struct {
	entry
	ttl time.Duration
}

func newMemory(maxBytes int) *memory {
	return &memory{maxEntryBytes: min(maxBytes, math.MaxInt32), items: otter.Must(&otter.Options[string, item]{
		MaximumWeight: uint64(maxBytes),
		Weigher:       func(name string, i item) uint32 { return uint32(getEntryWeight(name, i.value)) },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, item]) time.Duration {
			return min(e.Value.ttl, maxTTL)
		}),
	})}
}

func getEntryWeight(name, value string) int { return len(name) + len(value) + entryOverhead }

func (m *memory) get(_ context.Context, name string, _ keyOptions) (entry, error) {
	i, _ := m.items.GetIfPresent(name)
	return i.entry, nil
}

func (m *memory) getMany(ctx context.Context, names []string, options keyOptions) ([]entry, error) {
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i], _ = m.get(ctx, name, options)
	}
	return entries, nil
}

// writeIf stores value if condition holds for the current entry.
func (m *memory) writeIf(name, value string, ttl time.Duration, condition func(entry) bool) (written bool, err error) {
	if getEntryWeight(name, value) > m.maxEntryBytes {
		err = fmt.Errorf("cache: %s has %d bytes, too many for MaxBytes of %d", name, len(value), m.maxEntryBytes)
	}
	m.items.Compute(name, func(old item, _ bool) (item, otter.ComputeOp) {
		switch {
		case !condition(old.entry):
			return old, otter.CancelOp
		case err != nil:
			return old, otter.InvalidateOp // the old value is stale
		}
		written = true
		return item{value: value, found: true, ttl: ttl}, otter.WriteOp
	})
	return written, err
}

func (m *memory) set(_ context.Context, name, value string, ttl time.Duration, _ keyOptions) error {
	_, err := m.writeIf(name, value, ttl, func(entry) bool { return true })
	return err
}

func (m *memory) add(_ context.Context, name, value string, ttl time.Duration) (bool, error) {
	return m.writeIf(name, value, ttl, func(old entry) bool { return old == entry{} })
}

func (m *memory) fill(_ context.Context, name, lease, value string, ttl time.Duration) error {
	_, err := m.writeIf(name, value, ttl, func(old entry) bool { return old.lease == lease })
	return err
}

func (m *memory) lease(_ context.Context, name string) (entry, error) {
	i, _ := m.items.Compute(name, func(old item, _ bool) (item, otter.ComputeOp) {
		if old.found {
			return old, otter.CancelOp
		}
		if old.lease == "" {
			old = item{lease: rand.Text(), ttl: leaseTTL}
		}
		return old, otter.WriteOp
	})
	return i.entry, nil
}

func (m *memory) remove(_ context.Context, names []string, _ keyOptions) error {
	for _, name := range names {
		m.items.Invalidate(name)
	}
	return nil
}

func (m *memory) close() {
	m.items.InvalidateAll()
	m.items.StopAllGoroutines()
}
