package kv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Row is a key and its value.
type Row struct {
	Key   string
	Value []byte
}

// Limit bounds a scan. The row that exceeds Bytes is still returned.
type Limit struct{ Rows, Bytes int }

// Scan returns the first rows of r, and whether r has no more.
func (b *Buffer) Scan(r storage.Range, limit Limit) (rows []Row, complete bool) {
	pending, overrides := b.listUncommitted(r)
	r.Limit = storage.ScanLimit{Rows: limit.Rows + overrides + 1, Bytes: limit.Bytes}
	for {
		// Continuing after the last row would mix two snapshots, so a retry starts from the beginning.
		if rows, complete, decided := b.mergeScan(r, pending, limit); decided {
			return rows, complete
		}
		r.Limit.Bytes *= 4
	}
}

// mergeScan merges pending into a scan of the store. decided is false if the store's scan may have ended before
// limit was reached.
func (b *Buffer) mergeScan(r storage.Range, pending []Row, limit Limit) (rows []Row, complete, decided bool) {
	complete = true
	hasRoom := func() bool { return limit.Rows > 0 && limit.Bytes > 0 }
	take := func(key string, value []byte) {
		if complete = hasRoom(); complete {
			rows = append(rows, Row{Key: key, Value: value})
			limit.Rows--
			limit.Bytes -= len(value)
		}
	}
	takePendingWhile := func(comesFirst func(key string) bool) {
		for ; complete && len(pending) > 0 && comesFirst(pending[0].Key); pending = pending[1:] {
			take(pending[0].Key, pending[0].Value)
		}
	}
	var seen storage.ScanLimit
	Must(b.reader.Scan(r, func(keyBytes, value []byte) bool {
		seen.Rows++
		seen.Bytes += len(value)
		key := string(keyBytes)
		if _, overridden := b.getChange(key); overridden {
			return true
		}
		takePendingWhile(func(other string) bool { return (other < key) != r.Reverse })
		take(key, bytes.Clone(value))
		return complete
	}))
	if seen.Rows >= r.Limit.Rows || seen.Bytes >= r.Limit.Bytes {
		return rows, false, !hasRoom()
	}
	takePendingWhile(func(string) bool { return true })
	return rows, complete, true
}

// listUncommitted returns the rows that the buffer has in r, and at least the number of keys that it has changed there.
func (b *Buffer) listUncommitted(r storage.Range) (rows []Row, overrides int) {
	for age, changes := range []storage.Changes{b.open, b.sealed} {
		for key, c := range changes {
			if !r.Contains(key) {
				continue
			}
			overrides++
			if _, newer := b.open[key]; !c.Delete && (age == 0 || !newer) {
				rows = append(rows, Row{Key: key, Value: c.Value})
			}
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(a.Key, b.Key) })
	if r.Reverse {
		slices.Reverse(rows)
	}
	return rows, overrides
}

// First returns the first row of r.
func (b *Buffer) First(r storage.Range) (Row, bool) {
	rows, _ := b.Scan(r, Limit{Rows: 1, Bytes: 1})
	if len(rows) == 0 {
		return Row{}, false
	}
	return rows[0], true
}

// ScanAll returns every row of r, which must be bounded by some other limit.
func (b *Buffer) ScanAll(r storage.Range) []Row {
	const unlimited = 1 << 28
	rows, _ := b.Scan(r, Limit{Rows: unlimited, Bytes: unlimited})
	return rows
}
