package pebble

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestWALRemovalIsDeferred(t *testing.T) {
	dir := createClosedStore(t)
	retention := &walRetentionFS{FS: vfs.Default}
	for _, path := range globFiles(t, dir, "*") {
		must(t, retention.Remove(path))
	}
	if left, logs := globFiles(t, dir, "*"), globFiles(t, dir, "*.log"); len(logs) == 0 || len(left) != len(logs) {
		t.Fatalf("left %v; expected only the logs", left)
	}
	retention.removeDeferred()
	if left := globFiles(t, dir, "*"); len(left) > 0 {
		t.Errorf("left %v after release", left)
	}
}
