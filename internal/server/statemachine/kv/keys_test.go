package kv

import (
	"cmp"
	"math"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

func containsKey(r storage.Range, key string) bool { return r.Start <= key && key < r.End }

// FuzzKeys builds keys from two sets of components. The keys must sort like the components,
// and a prefix scan for one set must never contain a key of the other.
func FuzzKeys(f *testing.F) {
	f.Add("hub", "a", "", uint64(1), "hub", "a", "", uint64(256))
	f.Add("hub", "a", "", uint64(math.MaxUint64), "hub", "ab", "", uint64(0))
	f.Add("hu", "ba", "1", uint64(0), "hub", "a", "1", uint64(0))
	f.Add("hub", "a", "b1", uint64(0), "hub", "ab", "1", uint64(0))
	f.Add("hub", "a", "", uint64(0x3100)<<48, "hub", "a", "1", uint64(0))
	f.Add("hub", "é", "\U0010FFFF", uint64(0), "hub", "z", " ", uint64(0))
	f.Add("hub", "a\x00b", "", uint64(0), "hub\x00a", "b", "", uint64(0))
	f.Fuzz(func(t *testing.T, hubA, idA, versionA string, nA uint64, hubB, idB, versionB string, nB uint64) {
		for _, text := range []string{hubA, idA, versionA, hubB, idB, versionB} {
			if protocol.CheckText("text", text) != nil {
				return
			}
		}
		assertOrder := func(what, keyA, keyB string, order ...int) {
			if actual, expected := strings.Compare(keyA, keyB), cmp.Or(order...); actual != expected {
				t.Errorf("the %s %q and %q compare as %d, expected %d", what, keyA, keyB, actual, expected)
			}
		}
		assertScanFinds := func(prefix, key string, expected bool) {
			if containsKey(PrefixRange(prefix), key) != expected {
				t.Errorf("scan of prefix %q contains %q: %v", prefix, key, !expected)
			}
		}
		a, b := Ref{Hub: hubA, ID: idA}, Ref{Hub: hubB, ID: idB}
		hubs, ids, numbers := cmp.Compare(hubA, hubB), cmp.Compare(idA, idB), cmp.Compare(nA, nB)

		assertOrder("records", RunTable.Key(a), RunTable.Key(b), hubs, ids)
		assertOrder(
			"numbered keys",
			HistoryTable.NumberedKey(a, nA),
			HistoryTable.NumberedKey(b, nB),
			hubs,
			ids,
			numbers,
		)
		assertScanFinds(HistoryTable.Key(a), HistoryTable.NumberedKey(b, nB), a == b)
		assertScanFinds(HistoryTable.Prefix(hubA), HistoryTable.NumberedKey(b, nB), hubs == 0)
		assertScanFinds(HistoryTable.Key(a), InboxTable.NumberedKey(b, nB), false)

		statusA, statusB, atA, atB := protocol.OrchestrationStatus(
			nA%8,
		), protocol.OrchestrationStatus(
			nB%8,
		), int64(
			nA>>3,
		), int64(
			nB>>3,
		)
		assertOrder("index keys", CreatedIndex.IndexKey(a, statusA, atA), CreatedIndex.IndexKey(b, statusB, atB),
			hubs, cmp.Compare(statusA, statusB), cmp.Compare(atA, atB), ids)

		queueA, queueB := Queue{
			Hub:     hubA,
			Kind:    protocol.Kind(nA % 3),
			Name:    idA,
			Version: versionA,
		}, Queue{
			Hub:     hubB,
			Kind:    protocol.Kind(nB % 3),
			Name:    idB,
			Version: versionB,
		}
		assertOrder(
			"task keys",
			queueA.Key(nA),
			queueB.Key(nB),
			hubs,
			cmp.Compare(queueA.Kind, queueB.Kind),
			ids,
			cmp.Compare(versionA, versionB),
			numbers,
		)
		assertScanFinds(
			strings.TrimSuffix(queueA.Key(0), string(AppendNumber(nil, 0))),
			queueB.Key(nB),
			queueA == queueB,
		)

		requestA, requestB := uuid.UUID{byte(nA), 15: byte(nA >> 8)}, uuid.UUID{byte(nB), 15: byte(nB >> 8)}
		if same := DeduplicationKey(
			a,
			's',
			requestA,
		) == DeduplicationKey(
			b,
			's',
			requestB,
		); same != (a == b && requestA == requestB) {
			t.Errorf("deduplication keys of (%q, %v) and (%q, %v) are equal: %v", a, requestA, b, requestB, same)
		}
	})
}
