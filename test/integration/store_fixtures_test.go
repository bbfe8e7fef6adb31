package integration

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// The first bytes of the keys of some tables.
const (
	earlierChildrenTable = 'g'
	eventBacklogTable    = 'b'
)

// countingStore counts the bytes of the keys and values that are committed.
type countingStore struct {
	storage.Store
	writtenBytes atomic.Int64
}

func (s *countingStore) Commit(writes []storage.Write) error {
	for _, write := range writes {
		s.writtenBytes.Add(int64(len(write.Key) + len(write.Value)))
	}
	return s.Store.Commit(writes)
}

func (s *countingStore) countRows(h *testbed.Harness, table rune) (rowCount int) {
	h.Helper()
	h.Must(s.Scan(storage.Range{Start: string(table), End: string(table + 1)}, func(_, _ []byte) bool {
		rowCount++
		return true
	}))
	return rowCount
}

// simulateWithStore is simulateOneDay with access to the engine's store. The harness has no Fixture.
func simulateWithStore(t *testing.T, test func(*testbed.Harness, *countingStore)) {
	synctest.Test(t, func(t *testing.T) {
		counted := &countingStore{Store: memory.New()}
		engine := testbed.NewResult(node.Start(counted, node.Config{Log: testbed.NewLogger(t)})).Must(t)
		t.Cleanup(func() { testbed.Must(t, engine.Close()) })
		client := testbed.NewResult(perdure.Embed(nodeEngine{engine}, perdure.Logger(testbed.NewLogger(t)))).Must(t)
		t.Cleanup(func() { _ = client.Close() })
		ctx, cancel := context.WithTimeout(t.Context(), day)
		defer cancel()
		test(&testbed.Harness{T: t, Ctx: ctx, Client: client, App: newApp()}, counted)
	})
}
