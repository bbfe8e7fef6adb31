package pebble

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var errFilesMissing = errors.New(
	"database files are missing; restore the directory from a backup, or remove it to start empty",
)

// requireWAL rejects a directory without a write-ahead log (WAL). Pebble would open it and silently lose the latest
// commits, and operators often delete files named "*.log".
func requireWAL(disk vfs.FS, dir string) error {
	names, err := disk.List(dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(names, isWAL) {
		return errFilesMissing
	}
	return nil
}

func isWAL(name string) bool { return strings.HasSuffix(name, ".log") }

// removeRecycledWALs removes the WALs that a flushed and closed database had kept for reuse. After an error they remain
// until the next Open.
func removeRecycledWALs(disk vfs.FS, dir string) {
	names, _ := disk.List(dir)
	logs := slices.DeleteFunc(names, func(name string) bool { return !isWAL(name) || !databaseFile.MatchString(name) })
	slices.SortFunc(logs, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	for _, name := range logs[:max(len(logs)-1, 0)] {
		_ = disk.Remove(disk.PathJoin(dir, name))
	}
}

// walRetentionFS ensures that a crash never leaves a directory that requireWAL rejects. During Open, Pebble may remove
// the old WALs before it creates the new one, so their removal is deferred until removeDeferred.
type walRetentionFS struct {
	vfs.FS

	mu       sync.Mutex
	released bool
	deferred []string
}

func (k *walRetentionFS) Remove(name string) error {
	if isWAL(name) && k.deferRemoval(name) {
		return nil
	}
	return k.FS.Remove(name)
}

func (k *walRetentionFS) deferRemoval(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.released {
		k.deferred = append(k.deferred, name)
	}
	return !k.released
}

func (k *walRetentionFS) removeDeferred() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.released = true
	for _, name := range k.deferred {
		_ = k.FS.Remove(name) // after an error, the next Open removes it
	}
}
