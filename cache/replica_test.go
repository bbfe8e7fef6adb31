package cache_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func startReplicatedCache(t *testing.T) (c *cache.Cache, primary, replica *redistest.Server) {
	t.Parallel()
	primary = redistest.Start(t)
	replica = primary.Replica()
	return openCache(t, cache.Config{URL: primary.URL(), ReplicaURL: replica.URL()}), primary, replica
}

func TestPrimaryOptionAvoidsStaleReplica(t *testing.T) {
	c, primary, replica := startReplicatedCache(t)
	testbed.Must(t, notes.Set(t.Context(), c, "n", "stale"))
	testbed.Must(t, primaryNotes.Set(t.Context(), c, "n", "stale"))
	replica.CatchUp(primary)
	replica.PauseReplication()
	testbed.Must(t, notes.Remove(t.Context(), c, "n"))
	testbed.Must(t, primaryNotes.Remove(t.Context(), c, "n"))

	testbed.AssertEqual(t, getNote(t, c, notes, "n"), "stale")
	testbed.AssertEqual(t, replica.Do("GET", "PrimaryNote:n"), "stale")
	testbed.AssertEqual(t, getNote(t, c, primaryNotes, "n"), missing)
	testbed.AssertEqual(t, loadNote(t.Context(), c, primaryNotes, "n", "fresh"), "fresh")

	replica.ResumeReplication()
	testbed.WaitUntil(t, "the removal has arrived", func() bool { return getNote(t, c, notes, "n") == missing })
}

func TestReplicaLagCausesNoDuplicateOrStaleLoad(t *testing.T) {
	c, primary, replica := startReplicatedCache(t)
	finish := startBlockedLoad(t, c, notes, "stale")
	replica.CatchUp(primary)
	replica.PauseReplication()
	testbed.Must(t, notes.Remove(t.Context(), c, "n"))
	finish()
	testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "fresh"), "fresh")
	testbed.AssertEqual(t, loadNote(t.Context(), c, notes, "n", "loaded again"), "fresh")
}

func TestReadsFallBackToThePrimary(t *testing.T) {
	forEachOutage(t, func(t *testing.T, replica *redistest.Server, begin func() func()) {
		// The two are not linked, so that each answer shows where it came from.
		primary := redistest.Start(t)
		primary.Do("SET", "Note:n", "primary")
		c := openCache(t, cache.Config{URL: primary.URL(), ReplicaURL: replica.URL(), Timeout: shortTimeout, Pause: time.Millisecond})
		end := begin()
		testbed.WaitUntil(t, "the primary answers", func() bool { return getNote(t, c, notes, "n") == "primary" })
		end()
		testbed.WaitUntil(t, "the replica answers again", func() bool { return getNote(t, c, notes, "n") == missing })
	})
}

func TestTrackedKeyIsReadOnceUntilInvalidated(t *testing.T) {
	server := redistest.Start(t)
	c := openCache(t, cache.Config{URL: server.URL()})
	server.Do("SET", "TrackedNote:n", "first")
	for range 20 {
		testbed.AssertEqual(t, getNote(t, c, trackedNotes, "n"), "first")
	}
	assertContains(t, server.Do("INFO", "commandstats"), "cmdstat_get:calls=1,")
	server.Do("SET", "TrackedNote:n", "second")
	testbed.WaitUntil(t, "the copy is withdrawn", func() bool { return getNote(t, c, trackedNotes, "n") == "second" })

	server.Restart()
	testbed.WaitUntil(t, "the copy has gone with the connection", func() bool { return getNote(t, c, trackedNotes, "n") == missing })
}

func TestTrackedKeyReadsOwnWrites(t *testing.T) {
	c := openCache(t, cache.Config{URL: redistest.Start(t).URL()})
	for i := range 200 {
		testbed.Must(t, trackedNotes.Set(t.Context(), c, "n", fmt.Sprint(i)))
		testbed.AssertEqual(t, getNote(t, c, trackedNotes, "n"), fmt.Sprint(i))
		testbed.Must(t, trackedNotes.Remove(t.Context(), c, "n"))
		testbed.AssertEqual(t, getNote(t, c, trackedNotes, "n"), missing)
	}
}
