package formats

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

func TestInFlightDatabaseFinishes(t *testing.T) {
	forEachInFlightSample(t, func(t *testing.T, sample inFlightSample) {
		url := pgtest.URL(t)
		dump, err := os.ReadFile(sample.getPath(workload.DumpFile))
		testbed.Must(t, err)
		pgtest.Query(t, url, string(dump))
		if count := pgtest.Query(t, url, "SELECT count(*) FROM perdure.posts"); count == "0" {
			t.Fatal("the dump has no cross-partition messages")
		}
		finishInCluster(t, sample, url)
	})
}

// The partition count differs from that of the cluster that was backed up.
func TestInFlightBackupFinishesInPostgres(t *testing.T) {
	forEachInFlightSample(t, func(t *testing.T, sample inFlightSample) {
		url := pgtest.URL(t)
		sample.restoreBackup(t, url, "--partitions", "6")
		finishInCluster(t, sample, url)
	})
}

// finishInCluster uses two nodes, because a node that owns every partition ignores the partition of a row.
func finishInCluster(t *testing.T, sample inFlightSample, url string) {
	advanceClock := installDatabaseClock(t, url, sample.getOpeningTime())
	first := openEngine(t, url)
	openEngine(t, url)
	const isBalanced = "SELECT count(*) = 2 FROM perdure.members m, perdure.meta WHERE cardinality(m.partitions) = meta.partitions / 2"
	testbed.WaitUntil(
		t,
		"each node owns half of the partitions",
		func() bool { return pgtest.Query(t, url, isBalanced) == "t" },
	)
	sample.finishScenarios(t, first, advanceClock)
}

// installDatabaseClock sets the time of the nodes that connect afterwards, and returns a function that advances it.
//
// A node takes its time from statement_timestamp() at each lease renewal, and a function earlier in
// the search path shadows that. Leases use clock_timestamp(), so they keep running in real time.
func installDatabaseClock(t *testing.T, url string, now time.Time) (advanceClock func(time.Duration)) {
	pgtest.Query(t, url, fmt.Sprintf(`
		CREATE SCHEMA test_clock;
		CREATE TABLE test_clock.state AS SELECT extract(epoch FROM timestamptz '%s' - now()) AS offset_seconds;
		CREATE FUNCTION test_clock.statement_timestamp() RETURNS timestamptz LANGUAGE sql STABLE
			AS 'SELECT pg_catalog.statement_timestamp() + make_interval(secs => offset_seconds) FROM test_clock.state';
		ALTER DATABASE %s SET search_path = test_clock, pg_catalog`,
		now.Format(time.RFC3339), pgtest.Query(t, url, "SELECT current_database()")))
	return func(duration time.Duration) {
		pgtest.Query(
			t,
			url,
			fmt.Sprintf("UPDATE test_clock.state SET offset_seconds = offset_seconds + %f", duration.Seconds()),
		)
	}
}
