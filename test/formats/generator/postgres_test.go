package generator

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

// nonSQLLine matches the psql meta-commands of a dump, and the comments that name the versions of the local programs.
var nonSQLLine = regexp.MustCompile(`(?m)^(\\(un)?restrict |-- Dumped ).*\n`)

// generateDumpAndBackup stores the scenarios in a cluster of two nodes. One is killed
// before the last step, so the other's messages for its partitions are still in the outbox.
func generateDumpAndBackup(t *testing.T, directory string) {
	url := pgtest.URL(t)
	flags := []string{
		"--dedup-window",
		workload.DeduplicationWindow,
		"--partitions",
		strconv.Itoa(workload.PartitionCount),
	}
	local := testbed.StartServerOn(t, url, flags...)
	waitForCondition(
		t,
		url,
		fmt.Sprintf("SELECT cardinality(partitions) = %d FROM perdure.members", workload.PartitionCount),
	)
	remote := testbed.StartServerOn(t, url, flags...)
	waitForCondition(
		t,
		url,
		fmt.Sprintf(
			"SELECT partitions = '%s' FROM perdure.members WHERE address = '%s'",
			workload.RemotePartitions,
			remote.GRPC,
		),
	)

	g := newGenerator(t, local)
	g.enqueueScenarios()
	g.prepareScenarios()

	remote.Kill()
	// Without this, the local node would take over the remote partitions when the lease expires.
	pgtest.Query(
		t,
		url,
		fmt.Sprintf("UPDATE perdure.members SET expires = 'infinity' WHERE address = '%s'", remote.GRPC),
	)
	g.sendRemoteMessages()
	waitForCondition(t, url, fmt.Sprintf("SELECT count(*) >= %d FROM perdure.posts", workload.RemoteMessageCount))

	backupPath := filepath.Join(directory, workload.BackupFile)
	testbed.Output(
		t,
		testbed.Command(t, testbed.Build(t, "cmd/perdure"), "backup", backupPath, "--endpoint", local.GRPC),
	)
	local.Kill()
	pgtest.Query(t, url, "DELETE FROM perdure.members") // its rows hold the host name of this machine
	writeDump(t, url, filepath.Join(directory, workload.DumpFile))
}

func waitForCondition(t *testing.T, url, query string) {
	t.Helper()
	testbed.WaitUntil(t, query, func() bool { return pgtest.Query(t, url, query) == "t" })
}

// writeDump writes plain SQL without COPY, which a test can load as one query without psql.
func writeDump(t *testing.T, url, path string) {
	// The pg_dump beside the server's executable has the server's version.
	program := filepath.Join(pgtest.Query(t, url, "SELECT setting FROM pg_config WHERE name = 'BINDIR'"), "pg_dump")
	dump := testbed.Output(
		t,
		testbed.Command(t, program, "--schema=perdure", "--no-owner", "--no-privileges", "--rows-per-insert=1000", url),
	)
	testbed.Must(t, os.WriteFile(path, []byte(nonSQLLine.ReplaceAllString(dump, "")), 0o644))
}
