package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestCommitAcceptsKeysUpToMaxKeyBytes(t *testing.T) {
	s := joinCluster(t, openStore(t, pgtest.URL(t)))
	random := rand.NewChaCha8([32]byte{})
	key := make([]byte, 2692)
	for range 20 { // enough to split pages
		_, _ = random.Read(key)
		testbed.Must(t, s.Commit(buildWrites(string(key), "1")))
		assertValue(t, s, string(key), "1")
	}
	assertErrorContains(t, s.Commit(buildWrites(string(key)+"x", "1")), "key of 2693 bytes")
}

func TestEmptyCommitTakesNoTransactionID(t *testing.T) {
	url := pgtest.URL(t)
	s := joinCluster(t, openStore(t, url))
	const lastLocker = "SELECT xmax FROM perdure.members"
	before := pgtest.Query(t, url, lastLocker)
	testbed.Must(t, s.Commit(nil))
	if after := pgtest.Query(t, url, lastLocker); after != before {
		t.Errorf("transaction %s locked the member", after)
	}
}

func buildKeyRange(prefix string, n int, remove bool) (writes []storage.Write) {
	for i := range n {
		writes = append(
			writes,
			storage.Write{Key: fmt.Sprintf("%s%05d", prefix, i), Value: make([]byte, 100), Delete: remove},
		)
	}
	return writes
}

func TestCachedPlansUseIndex(t *testing.T) {
	url := pgtest.URL(t)
	shared := openStore(t, url)
	s := joinCluster(t, shared)
	pgtest.Query(t, url, "VACUUM ANALYZE perdure.records, perdure.tasks")
	use := func() {
		for _, prefix := range []string{"a", "w"} {
			testbed.Must(t, s.Commit(buildKeyRange(prefix, 1, true)))
			assertValue(t, s, prefix, "")
			for _, reverse := range []bool{false, true} {
				r := storage.Range{Start: prefix, End: "z", Reverse: reverse, Limit: storage.ScanLimit{Rows: 1}}
				testbed.Must(t, s.Scan(r, func(_, _ []byte) bool { return true }))
			}
		}
	}
	for range 6 {
		use()
	}
	testbed.Must(t, s.Commit(append(buildKeyRange("a", 2000, false), buildKeyRange("w", 2000, false)...)))
	use()
	testbed.Must(t, shared.Close()) // a session reports its counts when it ends

	const tables = " FROM pg_stat_user_tables WHERE relname IN ('records', 'tasks')"
	waitForSQL(t, url, "sum(n_tup_ins) > 4000 AND sum(idx_tup_fetch) > 4"+tables)
	waitForSQL(t, url, "count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()")
	if pgtest.Query(t, url, "SELECT sum(seq_tup_read + idx_tup_fetch) < 1000"+tables) != "t" {
		t.Error("a call read a whole table")
	}
}

func TestBusyStoreVacuumsItsTasks(t *testing.T) {
	url := pgtest.URL(t)
	s := joinCluster(t, openStore(t, pgtest.StartPgBouncer(t, url)))
	testbed.Must(t, s.Commit(buildKeyRange("w", 5000, false)))
	testbed.Must(t, s.Commit(buildKeyRange("w", 5000, true)))
	waitForSQL(t, url, "vacuum_count > 0 FROM pg_stat_user_tables WHERE relname = 'tasks'")
}

func TestStreamingScanReadsSnapshotAndStopsOnClose(t *testing.T) {
	shared := openStore(t, pgtest.URL(t))
	s := joinCluster(t, shared)
	testbed.Must(t, s.Commit(append(buildKeyRange("a", 9000, false), buildWrites("w", "old")...)))
	var last string
	testbed.Must(t, shared.Scan(storage.Range{End: "z"}, func(_, value []byte) bool {
		if last == "" {
			testbed.Must(t, s.Commit(buildWrites("w", "new")))
		}
		last = string(value)
		return true
	}))
	if last != "old" {
		t.Errorf("the scan ended with %q; expected old", last)
	}

	visited := 0
	testbed.AssertErrorIs(t, shared.Scan(storage.Range{End: "z"}, func(_, _ []byte) bool {
		visited++
		return shared.Close() == nil
	}), postgres.ErrClosed)
	if visited != 1 {
		t.Errorf("the scan visited %d keys; expected none after Close", visited)
	}
}
