package pebble

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// journal keeps short-lived keys out of Pebble. Most keys are deleted or overwritten soon after they are written.
//
// A commit is synced as one record under a journal key, and is applied to an in-memory overlay. A checkpoint writes the
// net effect of many commits under the real keys, and deletes their records in the same batch. It needs no sync,
// because Pebble's WAL preserves the order of writes. After a crash, the remaining records are replayed.
type journal struct {
	db *pebble.DB

	writeMu                sync.Mutex // serializes writes; not held during a sync
	recordCount, byteCount int        // since the last checkpoint
	sortedKeys             []string   // scratch space

	mu sync.RWMutex // guards tables; a modification also needs writeMu
	// tables is the overlay, indexed by the first byte of the key, so that a scan checkpoints only its own tables.
	tables [256]storage.Changes
}

// journalKeyPrefix sorts after every user key.
const journalKeyPrefix = "\xff\xff\xff\xffjournal"

// A checkpoint blocks the following commits, so its thresholds are small.
const (
	checkpointRecords = 1024
	checkpointBytes   = 512 << 10
)

// largeWriteBytes is the mean write size from which a commit bypasses the journal: writing the values twice would cost
// more than the journal saves on their keys.
const largeWriteBytes = 1 << 10

func encodeJournalKey(record int) []byte {
	return binary.BigEndian.AppendUint32([]byte(journalKeyPrefix), uint32(record))
}

// replayRecords applies and deletes the records that remain after a crash.
func (j *journal) replayRecords() error {
	it, err := j.db.NewIter(&pebble.IterOptions{LowerBound: []byte(journalKeyPrefix)})
	if err != nil {
		return err
	}
	all := j.db.NewBatch()
	defer all.Close()
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		var record pebble.Batch
		if err = record.SetRepr(bytes.Clone(it.Value())); err == nil {
			err = errors.Join(all.Apply(&record, nil), all.Delete(it.Key(), nil))
		}
	}
	if err = errors.Join(err, it.Close()); err != nil {
		return err
	}
	return all.Commit(pebble.Sync)
}

func (j *journal) getChange(key string) (storage.Change, bool) {
	if key == "" {
		return storage.Change{}, false
	}
	j.mu.RLock()
	defer j.mu.RUnlock()
	c, changed := j.tables[key[0]][key]
	return c, changed
}

// commit returns when writes are durable. size is an upper bound on their encoded size.
func (j *journal) commit(writes []storage.Write, size int) error {
	batch := j.db.NewBatchWithSize(size) // pooled, along with its buffer
	defer batch.Close()
	for _, w := range writes {
		addToBatch(batch, w.Key, w.Value, w.Delete)
	}
	if size > checkpointBytes/2 || size >= len(writes)*largeWriteBytes {
		if err := j.checkpointAll(); err != nil {
			return err
		}
		return batch.Commit(pebble.Sync)
	}

	record := j.db.NewBatch()
	full, err := j.appendRecord(record, batch, writes)
	if err != nil {
		return err
	}
	if full { // overlaps with the sync of record
		err = j.checkpointAll()
	}
	return errors.Join(err, record.SyncWait(), record.Close())
}

func (j *journal) appendRecord(record, batch *pebble.Batch, writes []storage.Write) (full bool, err error) {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	_ = record.Set(encodeJournalKey(j.recordCount), batch.Repr(), nil) // only an indexed batch can fail
	j.recordCount++
	j.byteCount += record.Len()
	if err := j.db.ApplyNoSyncWait(record, pebble.Sync); err != nil {
		return false, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, w := range writes {
		table := &j.tables[w.Key[0]]
		if *table == nil {
			*table = storage.Changes{}
		}
		table.Add(w.Key, storage.Change{Value: w.Value, Delete: w.Delete, New: w.New})
	}
	return j.recordCount >= checkpointRecords || j.byteCount >= checkpointBytes, nil
}

// checkpointAll empties the journal. It must not run concurrently with commit.
func (j *journal) checkpointAll() error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	ended := j.recordCount
	j.recordCount, j.byteCount = 0, 0
	return j.checkpoint(j.tables[:], ended)
}

// newIterator returns an iterator over r that includes every earlier commit. r must not be empty.
func (j *journal) newIterator(r storage.Range) (*pebble.Iterator, error) {
	bounds := pebble.IterOptions{UpperBound: asReadOnlyBytes(min(r.End, journalKeyPrefix))}
	first := byte(0)
	if r.Start != "" { // under the race detector, Pebble panics on an empty bound that is not nil
		bounds.LowerBound, first = asReadOnlyBytes(min(r.Start, journalKeyPrefix)), r.Start[0]
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if err := j.checkpoint(j.tables[first:int(r.End[0])+1], 0); err != nil {
		return nil, err
	}
	return j.db.NewIter(&bounds)
}

// checkpoint moves tables into the database, and deletes the first recordCount journal records. recordCount must be 0,
// or the count of all records if tables is the whole overlay.
func (j *journal) checkpoint(tables []storage.Changes, recordCount int) error {
	batch := j.db.NewBatch()
	defer batch.Close()
	for _, table := range tables {
		j.sortedKeys = slices.AppendSeq(j.sortedKeys[:0], maps.Keys(table))
		slices.Sort(j.sortedKeys) // Pebble's memtable inserts sorted keys faster
		for _, key := range j.sortedKeys {
			c := table[key]
			addToBatch(batch, key, c.Value, c.Delete)
		}
	}
	for record := range recordCount {
		_ = batch.Delete(encodeJournalKey(record), nil)
	}
	if batch.Empty() {
		return nil
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, table := range tables {
		clear(table)
	}
	return nil
}

// addToBatch ignores errors, because only an indexed batch returns any.
func addToBatch(batch *pebble.Batch, key string, value []byte, isDelete bool) {
	if isDelete {
		_ = batch.Delete(asReadOnlyBytes(key), nil)
	} else {
		_ = batch.Set(asReadOnlyBytes(key), value, nil)
	}
}
