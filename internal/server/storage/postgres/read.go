package postgres

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// largeValueBytes is the size that the timeout of a read assumes, because the actual size is unknown in advance.
const largeValueBytes = 32 << 20

var (
	allPartitions  = new(arrayEncoder).toIntegerArray()
	errScanStopped = errors.New("scan stopped by visit")
)

// Get returns the value under key.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	return s.get(context.Background(), key)
}

// Scan visits the keys of r in every partition. If r.Limit is zero, it streams the rows and has no timeout.
func (s *Store) Scan(r storage.Range, visit func(key, value []byte) bool) error {
	return s.scan(context.Background(), r, allPartitions, visit)
}

// Prefetch reads many keys in one round trip.
func (s *Store) Prefetch(keys []string, got func(key string, value []byte, found bool)) error {
	return s.readRecords(context.Background(), keys, storage.PrefetchBytes, got)
}

func (s *Store) get(ctx context.Context, key string) (value []byte, found bool, err error) {
	if !storage.IsPartitioned(key) {
		err = s.readRecords(
			ctx,
			[]string{key},
			math.MaxInt32,
			func(_ string, v []byte, ok bool) { value, found = v, ok },
		)
		return value, found, err
	}
	only := storage.Range{Start: key, End: key + "\x00", Limit: storage.ScanLimit{Rows: 1}}
	err = s.scan(ctx, only, allPartitions, func(_, v []byte) bool {
		value, found = bytes.Clone(v), true
		return true
	})
	return value, found, err
}

func (s *Store) readRecords(
	ctx context.Context,
	keys []string,
	maxBytes int64,
	got func(key string, value []byte, found bool),
) error {
	var encodedKeys arrayEncoder
	for _, key := range keys {
		appendElement(&encodedKeys, key)
	}
	values := map[string][]byte{}
	err := s.execute(ctx, s.reads, roundTrip{
		statements: []statement{
			newStatement("SELECT * FROM perdure.look_up($1, $2)", encodedKeys.toByteaArray(), encodeBigint(maxBytes)),
		},
		timeout:   computeTimeout(largeValueBytes + len(keys)*storage.PrefetchBytes),
		retryable: true,
		onRow: func(columns [][]byte) error {
			values[string(columns[0])] = bytes.Clone(columns[1])
			return nil
		},
	})
	if err != nil {
		return wrapError(s.name, err)
	}
	for _, key := range keys {
		if value, found := values[key]; value != nil || !found {
			got(key, value, found)
		}
	}
	return nil
}

func (s *Store) scan(
	ctx context.Context,
	r storage.Range,
	partitions argument,
	visit func(key, value []byte) bool,
) error {
	streaming := r.Limit == storage.ScanLimit{}
	needsMore := true
	c := roundTrip{retryable: true, onRow: func(columns [][]byte) error {
		// Reading the remaining rows of a bounded scan is cheaper than opening a new connection.
		needsMore = needsMore && visit(columns[0], columns[1])
		if !needsMore && streaming {
			return errScanStopped
		}
		return nil
	}}
	if streaming {
		c.statements = buildStreamingScan(r, partitions)
	} else {
		c.timeout = computeTimeout(largeValueBytes + min(r.Limit.Bytes, 1<<30))
		lows, highs := splitRange(r)
		c.statements = []statement{newStatement("SELECT * FROM perdure.scan($1, $2, $3, $4, $5, $6)",
			lows, highs, partitions, encodeBoolean(r.Reverse), encodeLimit(r.Limit.Rows), encodeLimit(r.Limit.Bytes))}
	}
	if err := s.execute(ctx, s.reads, c); !errors.Is(err, errScanStopped) {
		return wrapError(s.name, err)
	}
	return nil
}

// splitRange returns the bounds of the subranges of r that remain after r.Skip is removed.
func splitRange(r storage.Range) (lows, highs argument) {
	var starts, ends arrayEncoder
	appendElement(&starts, r.Start)
	for _, skipped := range r.Skip {
		appendElement(&ends, skipped.Start)
		appendElement(&starts, skipped.End)
	}
	appendElement(&ends, r.End)
	return starts.toByteaArray(), ends.toByteaArray()
}

func encodeLimit(n int) argument {
	if n <= 0 {
		return encodeBigint(int64(math.MaxInt64))
	}
	return encodeBigint(int64(n))
}

// buildStreamingScan returns statements that merge the tables' indexes while rows are sent. A PL/pgSQL function would
// first materialize all rows.
func buildStreamingScan(r storage.Range, partitions argument) []statement {
	query := `SELECT key, value FROM perdure.entries
		WHERE key >= $1 AND key < $2 AND (partition = ANY ($3) OR partition IS NULL OR $3 IS NULL) ORDER BY key`
	if r.Reverse {
		query += " DESC"
	}
	return wrapInTransaction(
		newStatement(disableTimeoutsSQL),
		newStatement("SET LOCAL enable_sort = off"),
		newStatement("SET LOCAL jit = off"),
		newStatement(query, encodeBytea(r.Start), encodeBytea(r.End), partitions),
	)
}
