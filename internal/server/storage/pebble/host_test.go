package pebble_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

var discardLogger = slog.New(slog.DiscardHandler)

// faultInjector returns the error for op, or nil. writer is "log", "manifest", "flush", "compaction" or empty.
type faultInjector func(op errorfs.Op, writer string) error

// simulatedHost runs the engine on an in-memory file system that tracks syncs. Only the marker file is on the real file
// system.
type simulatedHost struct {
	t      *testing.T
	dir    string
	memory *vfs.MemFS
	fault  atomic.Pointer[faultInjector]
	node   *node.Node
	// serving holds the node while clients may connect.
	serving chan *node.Node
}

func newSimulatedHost(t *testing.T) *simulatedHost {
	host := &simulatedHost{t: t, dir: t.TempDir(), memory: vfs.NewCrashableMem(), serving: make(chan *node.Node, 1)}
	testbed.Must(t, host.memory.MkdirAll(host.dir, 0o700))
	host.memory = host.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	testbed.Must(t, host.startNode())
	host.acceptClients()
	t.Cleanup(func() { _ = host.node.Close() }) // a test that failed may have left a fault
	return host
}

func (host *simulatedHost) injectFault(f faultInjector) { host.fault.Store(&f) }

func (host *simulatedHost) startNode() error {
	disk := &categoryFS{FS: host.memory}
	s, err := pebble.OpenOn(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if f := host.fault.Load(); f != nil && *f != nil {
			return (*f)(op, disk.getWriter(op.Path))
		}
		return nil
	})), host.dir, discardLogger)
	if err != nil {
		return err
	}
	n, err := node.Start(&flushingStore{Store: s}, node.Config{Log: discardLogger})
	if err == nil {
		host.node = n
	}
	return err
}

func (host *simulatedHost) acceptClients() { host.serving <- host.node }

func (host *simulatedHost) stopNode() {
	<-host.serving
	_ = host.node.Close() // returns the injected error
}

// Link implements perdure.Engine. It blocks while the host is down.
func (host *simulatedHost) Link(ctx context.Context, _ string) (transport.Pipe, error) {
	select {
	case n := <-host.serving:
		defer func() { host.serving <- n }()
		return n.Open(protocol.DefaultHub), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// directEngine connects to a node that does not serve other clients yet.
type directEngine struct{ *node.Node }

func (c directEngine) Link(context.Context, string) (transport.Pipe, error) {
	return c.Open(protocol.DefaultHub), nil
}

func connectClient(t *testing.T, engine perdure.Engine) *perdure.Client {
	client, err := perdure.Embed(engine, perdure.Logger(discardLogger))
	testbed.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// flushingStore flushes every 8 commits, to cause flushes and compactions that otherwise need 16 MiB of writes each.
type flushingStore struct {
	*pebble.Store
	commits int
}

func (s *flushingStore) Commit(writes []storage.Write) error {
	s.commits++
	if s.commits%8 == 0 {
		if err := s.BeginFlush(); err != nil {
			return err
		}
	}
	return s.Store.Commit(writes)
}

// categoryFS records the write category of each file that Pebble creates.
type categoryFS struct {
	vfs.FS
	categories sync.Map
}

func (d *categoryFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.categories.Store(name, string(category))
	return d.FS.Create(name, category)
}

func (d *categoryFS) getWriter(path string) string {
	if strings.HasSuffix(path, ".log") {
		return "log"
	}
	category, _ := d.categories.Load(path)
	for _, writer := range []string{"manifest", "flush", "compaction"} {
		if name, _ := category.(string); strings.Contains(name, writer) {
			return writer
		}
	}
	return ""
}
