package testbed

import (
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// RestartOnWrappedStore is [Fixture.Restart] for an Embedded engine, except that the new
// engine uses the store that wrap returns. Use it to inject faults or to count accesses.
func (b *Fixture) RestartOnWrappedStore(wrap func(storage.Store) storage.Store) {
	b.t.Helper()
	if b.Transport != Embedded {
		b.t.Fatalf("RestartOnWrappedStore needs the transport %q, got %q", Embedded, b.Transport)
	}
	b.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	n, err := node.Start(wrap(b.store.Reopen()), b.config)
	Must(b.t, err)
	b.nodes = []*Node{{Node: n}}
}
