package pebble

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Open rotates the manifest. Before each of its syncs, the test takes 16 random crash images.
func TestManifestRotationSurvivesPowerLoss(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	dir, memory := t.TempDir(), vfs.NewCrashableMem()
	must(t, memory.MkdirAll(dir, 0o700))
	memory = memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: random})
	s, err := openOn(memory, dir, discardLogger)
	must(t, err)
	must(t, putValue(s, "key", "value"))
	must(t, s.Close())

	var mu sync.Mutex
	var crashImages []vfs.FS
	s, err = openOn(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for i := 0; i < 16 && op.Kind == errorfs.OpFileSync; i++ {
			crashImages = append(
				crashImages,
				memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}),
			)
		}
		return nil
	})), dir, discardLogger)
	must(t, err)
	must(t, s.Close())

	if len(crashImages) == 0 {
		t.Fatal("opening synced nothing")
	}
	for _, disk := range crashImages {
		s, err := openOn(disk, dir, discardLogger)
		must(t, err)
		assertValue(t, s, "key", "value")
		must(t, s.Close())
	}
}

// Pebble ignores errors from removing the old marker, and a second fsync can falsely report success.
func TestFailedSyncBetweenMarkersFailsOpen(t *testing.T) {
	dir, memory := t.TempDir(), vfs.NewMem()
	must(t, memory.MkdirAll(dir, 0o700))
	s, err := openOn(memory, dir, discardLogger)
	must(t, err)
	must(t, s.Close())

	var marked, failed atomic.Bool
	lost := errors.New("the sync was lost")
	s, err = openOn(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "marker.manifest") {
			marked.Store(true)
		}
		if op.Kind == errorfs.OpFileSync && op.Path == dir && marked.Load() && !failed.Swap(true) {
			return lost
		}
		return nil
	})), dir, discardLogger)
	if err == nil {
		must(t, s.Close())
	}
	if !errors.Is(err, lost) {
		t.Fatalf("Open returned %v, expected %v", err, lost)
	}
}
