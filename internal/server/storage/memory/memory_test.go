package memory_test

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
	"github.com/perdure-dev/perdure/internal/server/storage/storagetest"
)

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(*testing.T) storage.Store { return memory.New() })
}

func TestReopenKeepsDataAndLeavesOldHandleClosed(t *testing.T) {
	old := memory.New()
	if err := old.Commit([]storage.Write{{Key: "a", Value: []byte("1")}}); err != nil {
		t.Fatal(err)
	}
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}
	if value, _, err := old.Reopen().Get("a"); err != nil || string(value) != "1" {
		t.Errorf("Get = %q, %v; expected 1", value, err)
	}
	if old.Commit(nil) == nil {
		t.Error("the closed handle works again")
	}
}

func TestSharedConformance(t *testing.T) {
	storagetest.RunShared(t, func(_ *testing.T, partitions int) storagetest.Cluster {
		now := time.Now()
		first := memory.NewShared(partitions, func() time.Time { return now })
		return storagetest.Cluster{
			Open: func() storage.Shared { return first.Reopen() },
			Age:  func(d time.Duration) { now = now.Add(d) },
		}
	})
}
