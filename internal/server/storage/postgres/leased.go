package postgres

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

type leasedStore struct {
	shared                  *Store
	ctx                     context.Context
	cancel                  context.CancelCauseFunc
	closed                  atomic.Bool
	name, epoch, partitions argument
}

// Leased implements [storage.Shared].
func (s *Store) Leased(ctx context.Context, m storage.Member) storage.Store {
	l := &leasedStore{
		shared:     s,
		name:       encodeText(m.Name),
		epoch:      encodeBigint(m.Epoch),
		partitions: encodeIntegers(m.Partitions),
	}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	return l
}

func (l *leasedStore) Get(key string) (value []byte, found bool, err error) {
	return l.shared.get(l.ctx, key)
}

func (l *leasedStore) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	return l.shared.scan(l.ctx, r, l.partitions, visit)
}

func (l *leasedStore) Prefetch(keys []string, got func(key string, value []byte, found bool)) error {
	return l.shared.readRecords(l.ctx, keys, storage.PrefetchBytes, got)
}

func (l *leasedStore) Commit(writes []storage.Write) error {
	if len(writes) == 0 {
		return wrapError(l.shared.name, l.checkEpoch())
	}
	return wrapError(l.shared.name, l.commit(writes))
}

func (l *leasedStore) checkEpoch() error {
	epochErr := storage.ErrFenced
	err := l.shared.execute(l.ctx, l.shared.writes, roundTrip{
		statements: []statement{newStatement("SELECT $1, $2 WHERE perdure.has_epoch($1, $2)", l.name, l.epoch)},
		timeout:    callTimeout,
		retryable:  true,
		onRow:      func([][]byte) error { epochErr = nil; return nil },
	})
	return cmp.Or(err, epochErr)
}

// commit is never retried, because the first attempt could still arrive after later commits.
func (l *leasedStore) commit(writes []storage.Write) error {
	s := l.shared
	size, err := validateWrites(writes, s.Partitions())
	if err != nil {
		return err
	}
	writes = storage.SortWrites(writes) // adjacent keys then share a cached index page
	var changes [len(tableNames)]struct{ keys, values, deletedKeys, partitions arrayEncoder }
	var changedKeys, changedValues arrayEncoder
	for _, w := range writes {
		t := getTable(w.Key)
		c := &changes[t]
		switch {
		case w.Delete:
			appendElement(&c.deletedKeys, w.Key)
			continue
		case w.New:
		case t == recordTable:
			appendElement(&changedKeys, w.Key)
			appendElement(&changedValues, w.Value)
			continue
		default: // updates of partitioned rows are rare, so they are a delete and an insert
			appendElement(&c.deletedKeys, w.Key)
		}
		appendElement(&c.keys, w.Key)
		appendElement(&c.values, w.Value)
		if t != recordTable {
			c.partitions.appendInteger(w.Partition)
		}
	}
	arguments := []argument{l.name, l.epoch, changedKeys.toByteaArray(), changedValues.toByteaArray()}
	for t, c := range changes {
		arguments = append(arguments, c.keys.toByteaArray(), c.values.toByteaArray(), c.deletedKeys.toByteaArray())
		if table(t) != recordTable {
			arguments = append(arguments, c.partitions.toIntegerArray())
		}
	}
	const query = "SELECT perdure.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)"
	err = s.execute(
		l.ctx,
		s.writes,
		roundTrip{statements: wrapInTransaction(newStatement(query, arguments...)), timeout: computeTimeout(size)},
	)
	if hasCode(err, codeFenced) {
		return storage.ErrFenced
	}
	if err == nil {
		s.scheduleVacuum(changes[taskTable].deletedKeys.length + changes[outboxTable].deletedKeys.length)
	}
	return err
}

func (l *leasedStore) Close() error {
	if l.closed.Swap(true) {
		return wrapError(l.shared.name, errClosed)
	}
	l.cancel(errClosed)
	return nil
}
