package testbed

import (
	"testing"

	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// NewEmbeddedOnStore is [New] for an Embedded engine on store, such as one that counts reads or is on
// disk. The engine closes store when the test ends. The fixture does not support Restart.
func NewEmbeddedOnStore(t testing.TB, store storage.Store, config node.Config) *Fixture {
	t.Helper()
	config.Log = NewLogger(t)
	started, err := node.Start(store, config)
	Must(t, err)
	t.Cleanup(func() { Must(t, started.Close()) })
	return &Fixture{Transport: Embedded, t: t, nodes: []*Node{{Node: started}}}
}
