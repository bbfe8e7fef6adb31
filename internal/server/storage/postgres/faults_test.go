package postgres_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const frozenTransaction = `EXISTS (SELECT FROM pg_stat_activity
	WHERE datname = current_database() AND backend_xid IS NOT NULL AND wait_event = 'ClientRead')`

func TestFrozenNodeCannotBlockATakeover(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ frozenIn, takeover string }{
		{"commit", "expiry"}, {"commit", "expel"}, {"commit", "claim"}, {"commit", "expiry behind PgBouncer"},
		{"renew", "expiry"}, {"claim", "expiry"}, {"claim", "expel"}, {"expel", "claim"},
	} {
		t.Run(test.frozenIn+" and "+test.takeover, func(t *testing.T) {
			// The privileges of an unprivileged role must suffice.
			url := createUnprivilegedRole(t, pgtest.URL(t))
			route := url
			if strings.HasSuffix(test.takeover, "PgBouncer") {
				route = pgtest.StartPgBouncer(t, url)
			}
			proxy := pgtest.StartProxy(t, route)
			frozen, healthy := openStore(t, proxy.URL), openStore(t, url)
			old := joinCluster(t, frozen)
			testbed.Must(t, old.Commit(buildWrites("k", "acknowledged")))
			if strings.HasPrefix(test.takeover, "expiry") {
				ageLeases(t, url, storage.LeaseTime)
			}

			stalled := proxy.StallIn(test.frozenIn)
			go map[string]func(){ // each ends with the test
				"commit": func() { _ = old.Commit(buildWrites("k", "stale")) },
				"renew":  func() { _, _ = frozen.Renew(t.Context(), "a") },
				"claim":  func() { _, _ = frozen.Claim(t.Context(), storage.Member{Name: "a", Partitions: []int{0}}) },
				"expel":  func() { _ = frozen.RemoveMember(t.Context(), "a") },
			}[test.frozenIn]()
			<-stalled
			// Otherwise the frozen node would see its backend terminate, and its retry could undo the takeover.
			proxy.Cut()
			waitForSQL(t, url, frozenTransaction)

			successor := "b"
			switch test.takeover {
			case "claim":
				successor = "a"
			case "expel":
				testbed.Must(t, healthy.RemoveMember(t.Context(), "a"))
			default:
				testbed.WaitUntil(t, "the frozen node is removed", func() bool {
					membership, err := healthy.Renew(t.Context(), "b")
					testbed.Must(t, err)
					return len(membership.Members) == 0
				})
			}
			m, err := healthy.Claim(t.Context(), storage.Member{Name: successor, Partitions: []int{0}})
			if err != nil || len(m.Partitions) != 1 {
				t.Fatalf("Claim = %+v, %v; expected partition 0", m, err)
			}
			assertValue(t, healthy, "k", "acknowledged")
			testbed.Must(t, healthy.Leased(t.Context(), m).Commit(buildWrites("k", "new")))
		})
	}
}

func createUnprivilegedRole(t *testing.T, url string) string {
	name := pgtest.Query(t, url, "SELECT current_database()")
	pgtest.Query(t, url, "CREATE ROLE "+name+" LOGIN; GRANT CREATE ON DATABASE "+name+" TO "+name)
	return strings.Replace(url, "postgres@", name+"@", 1)
}

func TestRenewIsNotBlockedByCommitsOrScans(t *testing.T) {
	url := pgtest.URL(t)
	proxy := pgtest.StartProxy(t, url)
	s := openStore(t, proxy.URL+"&pool_max_conns=1")
	leased := joinCluster(t, s)
	stalled, scanning := proxy.StallIn("commit"), make(chan struct{})
	go leased.Commit(buildWrites("k", "1"))                     //nolint:errcheck // it ends with the test
	go s.Scan(storage.Range{End: "z"}, func(_, _ []byte) bool { //nolint:errcheck // so does this
		close(scanning)
		<-t.Context().Done()
		return false
	})
	<-stalled
	<-scanning
	waitForSQL(t, url, frozenTransaction)
	_, err := s.Renew(t.Context(), "a")
	testbed.Must(t, err)
	waitForSQL(t, url, frozenTransaction) // so Renew did not terminate the transaction
}

func TestDroppedCommitIsAtomicAndNotRetried(t *testing.T) {
	proxy := pgtest.StartProxy(t, pgtest.URL(t))
	s := joinCluster(t, openStore(t, proxy.URL))
	for _, test := range []struct {
		drop     func() <-chan struct{}
		expected string
	}{{proxy.DropBeforeCommit, ""}, {proxy.DropAfterCommit, "1"}} {
		dropped := test.drop()
		testbed.Must(t, s.Commit(nil))
		if err := s.Commit(
			append(buildWrites("k", "1"), buildWrites("w", "1")...),
		); err == nil ||
			errors.Is(err, storage.ErrFenced) {
			t.Fatalf("Commit = %v; expected a lost connection", err)
		}
		<-dropped
		assertValue(t, s, "k", test.expected)
		assertValue(t, s, "w", test.expected)
	}
}

func TestServerCrashPreservesCommitsAndMembers(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit = off", "wal_writer_delay = 10s")
	url := server.URL(t)
	s := openStore(t, url)
	leased := joinCluster(t, s)
	var wg sync.WaitGroup
	for range 8 { // leaves several idle connections to break
		wg.Go(func() { _, _, _ = s.Get("k") })
	}
	wg.Wait()
	pgtest.Query(t, url, "UPDATE perdure.members SET expires = now()")
	testbed.Must(t, leased.Commit(buildWrites("k", "acknowledged")))

	server.Restart()
	assertValue(t, leased, "k", "acknowledged")
	for _, writes := range [][]storage.Write{nil, buildWrites("k", "stale")} {
		if err := leased.Commit(writes); !errors.Is(err, storage.ErrFenced) {
			t.Errorf("a commit of %d writes with an incarnation from before the restart returned %v", len(writes), err)
		}
	}
	membership, err := s.Renew(t.Context(), "b")
	testbed.Must(t, err)
	if withinFirstLease := pgtest.Query(
		t,
		url,
		"SELECT now() < pg_postmaster_start_time() + '5 s'",
	); withinFirstLease == "t" &&
		len(membership.Members) != 1 {
		t.Error("a member was removed within LeaseTime of the server start")
	}
	testbed.Must(t, joinCluster(t, s).Commit(buildWrites("k", "again")))
}

func TestCallsAreCancelableDuringNetworkPartition(t *testing.T) {
	proxy := pgtest.StartProxy(t, pgtest.URL(t))
	s := openStore(t, proxy.URL)
	m, err := s.Claim(t.Context(), storage.Member{Name: "a"})
	testbed.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	stalled, ended := proxy.StallIn("commit"), make(chan error)
	go func() { ended <- s.Leased(ctx, m).Commit(buildWrites("k", "1")) }()
	<-stalled
	proxy.Cut()
	cancel()
	testbed.AssertErrorIs(t, <-ended, context.Canceled)

	go func() { ended <- s.RemoveMember(t.Context(), "a") }()
	proxy.Restore()
	testbed.Must(t, <-ended)

	proxy.Cut()
	go func() { ended <- s.Scan(storage.Range{End: "z"}, func(_, _ []byte) bool { return true }) }()
	testbed.Must(t, s.Close())
	testbed.AssertErrorIs(t, <-ended, postgres.ErrClosed)
}
