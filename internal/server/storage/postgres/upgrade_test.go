package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var fencedMessage = fmt.Sprintf(
	"the store has format version %d and this node writes format version 1",
	storage.FormatVersion,
)

func assertFormatVersion(t *testing.T, url string, expected int) {
	t.Helper()
	if actual := pgtest.Query(t, url, "SELECT format_version FROM perdure.meta"); actual != strconv.Itoa(expected) {
		t.Fatalf("format_version is %s, expected %d", actual, expected)
	}
}

func waitForBlockedSessions(t *testing.T, url string, count int) {
	t.Helper()
	waitForSQL(
		t,
		url,
		fmt.Sprintf(
			"count(*) >= %d FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
			count,
		),
	)
}

// beginTransaction runs statements in a new session, which keeps their locks until rollBack.
func beginTransaction(t *testing.T, url, statements string) (rollBack func()) {
	conn := connectSession(t, url)
	_, err := conn.Exec(t.Context(), "BEGIN; "+statements)
	testbed.Must(t, err)
	return func() {
		_, err := conn.Exec(t.Context(), "ROLLBACK")
		testbed.Must(t, err)
	}
}

func TestUpgradeFencesRunningFormat1Node(t *testing.T) {
	url := createFormat1Store(t, createUnprivilegedRole(t, pgtest.URL(t)))
	old := joinFormat1Node(t, url, "old")
	testbed.Must(t, old.renewLease())
	testbed.Must(t, old.commitRecord("key", "before"))

	upgraded := openStore(t, pgtest.StartPgBouncer(t, url))
	assertFormatVersion(t, url, storage.FormatVersion)
	member, err := upgraded.Claim(t.Context(), storage.Member{Name: "new", Partitions: []int{0, 1, 2, 3}})
	if err != nil || len(member.Partitions) != 4 || member.Epoch <= uint64(old.epoch) {
		t.Fatalf("Claim returned %+v, %v; expected 4 partitions and an epoch above %d", member, err, old.epoch)
	}

	assertErrorContains(t, old.commitRecord("key", "after"), "PD001")
	if valid, err := old.hasEpoch(); valid || err != nil {
		t.Errorf("has_epoch returned %v, %v; expected false", valid, err)
	}
	assertErrorContains(t, old.renewLease(), fencedMessage)
	assertErrorContains(t, old.claimPartitions(), fencedMessage)
	old.incarnation = 0
	assertErrorContains(t, old.claimPartitions(), fencedMessage)
	testbed.Must(t, old.leaveCluster())

	assertValue(t, upgraded, "key", "before")
	testbed.Must(t, upgraded.Leased(t.Context(), member).Commit(buildWrites("key", "new")))
}

// The claim has entered the format 1 function body when the upgrade replaces that function.
func TestUpgradeFencesClaimInProgress(t *testing.T) {
	url := createFormat1Store(t, pgtest.URL(t))
	// A claim calls be_durable before it takes any lock.
	pgtest.Query(t, url, `CREATE OR REPLACE FUNCTION perdure.be_durable() RETURNS void LANGUAGE sql
		SET lock_timeout = 0 AS 'SELECT pg_advisory_xact_lock(1)'`)
	resumeClaim := beginTransaction(t, url, "SELECT pg_advisory_xact_lock(1)")
	old := &format1Node{ctx: t.Context(), conn: connectSession(t, url), name: "old"}
	claimResult := make(chan error, 1)
	go func() { claimResult <- old.claimPartitions() }()
	waitForBlockedSessions(t, url, 1)

	openStore(t, url)
	resumeClaim()
	assertErrorContains(t, <-claimResult, fencedMessage)
	if count := pgtest.Query(t, url, "SELECT count(*) FROM perdure.members"); count != "0" {
		t.Errorf("perdure.members has %s rows, expected 0", count)
	}
}

func TestUpgradeKeepsExactlyTheAcknowledgedCommits(t *testing.T) {
	url := createFormat1Store(t, pgtest.URL(t))
	old := joinFormat1Node(t, url, "old")
	var acknowledgedCount atomic.Int64
	commitResult := make(chan error, 1)
	go func() {
		for {
			if err := old.commitRecord("count", fmt.Sprint(acknowledgedCount.Load()+1)); err != nil {
				commitResult <- err
				return
			}
			acknowledgedCount.Add(1)
		}
	}()
	testbed.WaitUntil(t, "the format 1 node has committed", func() bool { return acknowledgedCount.Load() > 0 })

	valueAtUpgrade, _, err := openStore(t, url).Get("count")
	testbed.Must(t, err)
	assertErrorContains(t, <-commitResult, "PD001")
	if expected := fmt.Sprint(acknowledgedCount.Load()); string(valueAtUpgrade) != expected {
		t.Errorf("the value after the upgrade is %s, and the last acknowledged value is %s", valueAtUpgrade, expected)
	}
}

// A format 1 commit in progress holds up all of the nodes, so each has read format version 1 before one upgrades.
func TestConcurrentNodesUpgradeOnce(t *testing.T) {
	url := createFormat1Store(t, pgtest.URL(t))
	setDatabaseDefault(t, url, "default_transaction_isolation = 'repeatable read'")
	old := joinFormat1Node(t, url, "old")
	resumeCommit := beginTransaction(t, url, "LOCK TABLE perdure.records")
	const nodeCount = 4
	errs := make([]error, nodeCount+1)
	var group sync.WaitGroup
	group.Go(func() { errs[nodeCount] = old.commitRecord("key", "in progress") })
	waitForBlockedSessions(t, url, 1)

	var upgradeCount atomic.Int64
	for index := range nodeCount {
		group.Go(func() {
			opened, err := postgres.Open(t.Context(), url, 0)
			if errs[index] = err; err != nil {
				return
			}
			defer opened.Close()
			if _, upgraded := opened.GetUpgradedFormat(); upgraded {
				upgradeCount.Add(1)
			}
			_, errs[index] = opened.Claim(t.Context(), storage.Member{Name: fmt.Sprint("new-", index)})
		})
	}
	waitForBlockedSessions(t, url, nodeCount+1)
	resumeCommit()
	group.Wait()

	testbed.Must(t, errors.Join(errs...))
	members := pgtest.Query(t, url, "SELECT string_agg(name, ' ' ORDER BY name) FROM perdure.members")
	if expected := "new-0 new-1 new-2 new-3"; upgradeCount.Load() != 1 || members != expected {
		t.Errorf("%d upgrades and the members %q, expected 1 and %q", upgradeCount.Load(), members, expected)
	}
	assertValue(t, openStore(t, url), "key", "in progress")
}

func TestFrozenNodeAndReaderDoNotBlockUpgrade(t *testing.T) {
	t.Parallel()
	url := createFormat1Store(t, createUnprivilegedRole(t, pgtest.URL(t)))
	frozen := joinFormat1Node(t, url, "frozen")
	_, err := frozen.conn.Exec(t.Context(), "BEGIN")
	testbed.Must(t, err)
	testbed.Must(t, frozen.commitRecord("key", "uncommitted"))
	endDump := beginTransaction(
		t,
		url,
		"LOCK TABLE perdure.meta, perdure.members, perdure.entries IN ACCESS SHARE MODE",
	) // as pg_dump does

	upgraded := openStore(t, url)
	endDump()
	if _, err := frozen.conn.Exec(t.Context(), "COMMIT"); err == nil {
		t.Error("the frozen node committed after the upgrade")
	}
	assertValue(t, upgraded, "key", "")
}

func TestInterruptedUpgradeLeavesFormat1Working(t *testing.T) {
	url := createFormat1Store(t, pgtest.URL(t))
	old := joinFormat1Node(t, url, "old")
	// This ends the upgrade's session after its last change.
	pgtest.Query(t, url, `CREATE FUNCTION end_session() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
		CREATE TRIGGER end_session AFTER DELETE ON perdure.members EXECUTE FUNCTION end_session()`)
	before := listSchemaObjects(t, url)
	assertOpenFails(t, url, 0, "upgrading from format version 1")

	assertFormatVersion(t, url, 1)
	assertSameObjects(t, listSchemaObjects(t, url), before)
	testbed.Must(t, errors.Join(old.commitRecord("key", "value"), old.renewLease(), old.claimPartitions()))

	pgtest.Query(t, url, "DROP FUNCTION end_session CASCADE")
	assertValue(t, openStore(t, url), "key", "value")
	assertFormatVersion(t, url, storage.FormatVersion)
}

func TestWrongPartitionCountDoesNotUpgrade(t *testing.T) {
	url := createFormat1Store(t, pgtest.URL(t))
	assertOpenFails(t, url, 5, "has 4 partitions, not 5")
	assertFormatVersion(t, url, 1)
}

// The next format's upgrade can fence this build by changing the version and deleting the members.
func TestNewerFormatFencesRunningNode(t *testing.T) {
	url := pgtest.URL(t)
	opened := openStore(t, url)
	leased := joinCluster(t, opened)
	pgtest.Query(t, url, "UPDATE perdure.meta SET format_version = 99; DELETE FROM perdure.members")
	if err := leased.Commit(buildWrites("key", "value")); !errors.Is(err, storage.ErrFenced) {
		t.Errorf("Commit returned %v, expected %v", err, storage.ErrFenced)
	}
	_, err := opened.Renew(t.Context(), "a")
	assertErrorContains(t, err, "the store has format version 99")
	_, err = opened.Claim(t.Context(), storage.Member{Name: "a"})
	assertErrorContains(t, err, "the store has format version 99")
}

// A change to schema.sql, or to a function's signature, fails this test until upgradeSQL makes it too.
func TestUpgradedSchemaEqualsCreatedSchema(t *testing.T) {
	upgradedURL, createdURL := createFormat1Store(t, pgtest.URL(t)), pgtest.URL(t)
	openStore(t, upgradedURL)
	openStore(t, createdURL)
	assertSameObjects(t, listSchemaObjects(t, upgradedURL), listSchemaObjects(t, createdURL))
}

// listSchemaObjects returns the definitions of everything in the schema perdure.
func listSchemaObjects(t *testing.T, url string) []string {
	const query = `WITH relations AS (SELECT oid, relname, relkind, reloptions FROM pg_class WHERE relnamespace = 'perdure'::regnamespace)
		SELECT string_agg(definition, E'\f') FROM (
			SELECT concat_ws(' ', relname, relkind, reloptions, pg_get_viewdef(oid), pg_get_indexdef(oid)) FROM relations
			UNION ALL SELECT concat_ws(' ', relname, attnum, attname, atttypid::regtype, attnotnull, attcompression, pg_get_expr(adbin, adrelid))
				FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 LEFT JOIN pg_attrdef ON adrelid = r.oid AND adnum = attnum
			UNION ALL SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'perdure'::regnamespace
			UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relations)
			UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'perdure'::regnamespace
		) AS objects (definition)`
	return strings.Split(pgtest.Query(t, url, query), "\f")
}

func assertSameObjects(t *testing.T, actual, expected []string) {
	t.Helper()
	for _, definition := range actual {
		if !slices.Contains(expected, definition) {
			t.Errorf("unexpected object: %s", definition)
		}
	}
	for _, definition := range expected {
		if !slices.Contains(actual, definition) {
			t.Errorf("missing object: %s", definition)
		}
	}
}
