package postgres_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func openStore(t testing.TB, url string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, 0)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	return s
}

// joinCluster claims partition 0 as the member "a", and returns its view of the store.
func joinCluster(t testing.TB, s *postgres.Store) storage.Store {
	t.Helper()
	m, err := s.Claim(t.Context(), storage.Member{Name: "a", Partitions: []int{0}})
	testbed.Must(t, err)
	return s.Leased(t.Context(), m)
}

func buildWrites(key, value string) []storage.Write {
	return []storage.Write{{Key: key, Value: []byte(value)}}
}

func assertValue(t *testing.T, s storage.Reader, key, expected string) {
	t.Helper()
	if got, _, err := s.Get(key); err != nil || string(got) != expected {
		t.Fatalf("Get(%.20q) = %q, %v; expected %q", key, got, err, expected)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Fatalf("got error %v; expected one with %q", err, expected)
	}
}

// waitForSQL waits until the SQL expression condition is true.
func waitForSQL(t *testing.T, url, condition string) {
	t.Helper()
	testbed.WaitUntil(t, condition, func() bool { return pgtest.Query(t, url, "SELECT "+condition) == "t" })
}

// ageLeases moves every lease expiry earlier by d. If d is positive, it first waits until the server's uptime allows
// the removal of expired members.
func ageLeases(t *testing.T, url string, d time.Duration) {
	t.Helper()
	if d > 0 {
		waitForSQL(
			t,
			url,
			fmt.Sprintf("now() > pg_postmaster_start_time() + '%d ms'", storage.LeaseTime.Milliseconds()),
		)
	}
	pgtest.Query(
		t,
		url,
		fmt.Sprintf("UPDATE perdure.members SET expires = expires - interval '%d ms'", d.Milliseconds()),
	)
}

// setDatabaseDefault changes a setting of the database for later connections.
func setDatabaseDefault(t *testing.T, url, setting string) {
	t.Helper()
	pgtest.Query(t, url, "ALTER DATABASE "+pgtest.Query(t, url, "SELECT current_database()")+" SET "+setting)
}
