package simulation

import (
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// faultyStore is a node's store with fault injection. It passes each applied commit to observeCommit.
type faultyStore struct {
	storage.Store
	node *node
}

func (s faultyStore) Get(key string) ([]byte, bool, error) {
	if s.node.sim.injectFault(failedRead) {
		return nil, false, errInjected
	}
	return s.Store.Get(key)
}

func (s faultyStore) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	if s.node.sim.injectFault(failedRead) {
		return errInjected
	}
	return s.Store.Scan(r, visit)
}

func (s faultyStore) Commit(writes []storage.Write) error {
	switch sim := s.node.sim; {
	case sim.injectFault(lostCommit):
	case sim.injectFault(uncertainCommit):
		_ = s.apply(writes) // the node gets an error in either case
	case sim.sharedStore != nil && sim.injectFault(lateCommit): // before or after the node has claimed again
		sim.schedule(sim.randomDuration(600*ms), func() {
			if !sim.recordProbeIf(s.apply(writes) == nil, lateCommitApplied) {
				sim.recordProbe(lateCommitFenced)
			}
		})
	default:
		return s.apply(writes)
	}
	return errInjected
}

func (s faultyStore) apply(writes []storage.Write) error {
	if err := s.Store.Commit(writes); err != nil || len(writes) == 0 {
		return err
	}
	s.node.sim.tracef("%v commits", s.node)
	s.node.sim.observeCommit(storage.SortWrites(writes))
	return nil
}

type prefetchingStore struct{ faultyStore }

func (s prefetchingStore) Prefetch(keys []string, actual func(key string, value []byte, found bool)) error {
	if s.node.sim.injectFault(failedRead) {
		return errInjected
	}
	return s.Store.(storage.Prefetcher).Prefetch(keys, actual)
}

// listKeys returns the store's keys in the tables for which include is true.
func (sim *simulator) listKeys(include func(table byte) bool) (keys []string) {
	sim.checkNoError(sim.reader.Scan(storage.Range{End: "\xff"}, func(key, _ []byte) bool {
		if include(key[0]) {
			keys = append(keys, string(key))
		}
		return true
	}))
	return keys
}
