// Package query is the read side of the state machine: lists, waits and backups. It
// reads the store beside the event loop, so that a query holds up no live work.
package query

import (
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// View serves one query, under kv.Guard. What it reads may not be
// durable yet, and two of its reads may see different commits.
type View struct {
	db  *kv.Buffer
	now time.Time
}

// NewView returns a view of the store.
func NewView(reader storage.Reader, now time.Time) View {
	return View{db: kv.NewBuffer(reader), now: now}
}

// ScanAll visits the whole store in one scan, and so as it was at one moment. It stops at visit's first error.
func (v View) ScanAll(visit func(key, value []byte) error) (err error) {
	kv.Must(v.db.Reader().Scan(kv.KeyRange("", "\xff"), func(key, value []byte) bool {
		err = visit(key, value)
		return err == nil
	}))
	return err
}

// ListHubs lists the task hubs that hold a run or an entity, reading one key of each.
func (v View) ListHubs() (hubs []string) {
	for _, table := range []kv.Table{kv.RunTable, kv.EntityTable} {
		rest := kv.PrefixRange(table.Prefix())
		for first, found := v.db.First(rest); found; first, found = v.db.First(rest) {
			hub, _, _ := strings.Cut(first.Key[1:], "\x00")
			hubs = append(hubs, hub)
			rest.Start = kv.PrefixRange(table.Prefix(hub)).End
		}
	}
	slices.Sort(hubs)
	return slices.Compact(hubs)
}

// HasOutboxMessages reports whether any message is in transit between nodes.
func (v View) HasOutboxMessages() bool {
	_, found := v.db.First(kv.PrefixRange(kv.OutboxTable.Prefix()))
	return found
}

// CountTasks counts the tasks of q with a number above seq. more means that it stopped at maxCount, or at a size limit.
func (v View) CountTasks(q kv.Queue, seq uint64, maxCount int) (count int, more bool) {
	const maxBytes = 32 << 20
	keys := kv.KeyRange(q.Key(seq+1), q.Key(kv.MaxSeq))
	keys.Limit = storage.ScanLimit{Rows: maxCount, Bytes: maxBytes}
	bytes := 0
	kv.Must(v.db.Reader().Scan(keys, func(_, value []byte) bool {
		count++
		bytes += len(value)
		more = count >= maxCount || bytes >= maxBytes
		return !more
	}))
	return count, more
}
