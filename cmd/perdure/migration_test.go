package main

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestStoreMigratesToPostgreSQLAndBack(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	var ids []string
	start := func(client *perdure.Client) {
		for range 12 {
			i := len(ids)
			ids = append(ids, strconv.Itoa(i))
			o := order{
				From:   i % accountCount,
				To:     (i + 1) % accountCount,
				Amount: i + 1,
				Atomic: i%2 == 0,
				Abort:  i%6 == 0,
			}
			_, err := perdure.Start(t.Context(), client, transfer, o, perdure.ID(ids[i]))
			testbed.Must(t, err)
		}
	}
	// Without a worker for the accounts, transfers block after acquiring their locks.
	orchestrationOnlyApp := perdure.NewApp()
	perdure.HandleOrchestration(orchestrationOnlyApp, transfer, runTransfer)

	for _, target := range []struct {
		store, partitions string
		nodes             int
	}{
		{store: pgtest.URL(t), partitions: "7", nodes: 3},
		{store: pgtest.URL(t), partitions: "2", nodes: 3},
		{store: filepath.Join(t.TempDir(), "store"), partitions: "0", nodes: 1},
	} {
		client := testbed.Dial(t, server.GRPC)
		testbed.StartWorker(t, client, orchestrationOnlyApp)
		start(client)
		file := createBackup(t, server)
		testbed.Output(t, newCommand(t, "restore", file, "--store", target.store, "--partitions", target.partitions))
		testbed.Must(t, client.Close())
		for range target.nodes {
			server = testbed.StartServerOn(t, target.store)
		}
		if target.nodes > 1 {
			testbed.WaitUntil(t, "the new partitions are spread", func() bool {
				return pgtest.Query(t, target.store, `SELECT sum(n) = `+target.partitions+`
					AND max(n) - min(n) = 1 AND count(*) = 3
					FROM (SELECT cardinality(partitions) AS n FROM perdure.members) AS shares`) == "t"
			})
		}
	}
	client := testbed.Dial(t, server.GRPC)
	testbed.StartWorker(t, client, newBankApp())
	assertBalances(t, client, ids)
}

func TestBackupIncludesOutboxMessagesInOrder(t *testing.T) {
	t.Parallel()
	const targets, rounds = 8, 3
	database := pgtest.URL(t)
	sender, receiver := testbed.StartServerOn(t, database), testbed.StartServerOn(t, database)
	waitForBalance(t, sender, receiver)
	fanOut, app := perdure.NewOrchestration[perdure.None, perdure.None]("fanOut"), newBankApp()
	perdure.HandleOrchestration(app, fanOut, func(ctx *perdure.Context, none perdure.None) (perdure.None, error) {
		for i := range targets * rounds {
			if err := recordNumber.Signal(ctx, sequences.Key(strconv.Itoa(i%targets)), 1+i/targets); err != nil {
				return none, err
			}
		}
		return none, nil
	})
	client := testbed.Dial(t, sender.GRPC)
	testbed.StartWorker(t, client, app)

	// The receiver is killed but its lease never expires, so outbox messages for it stay undelivered.
	receiver.Kill()
	pgtest.Query(t, database, "UPDATE perdure.members SET expires = 'infinity' WHERE address = '"+receiver.GRPC+"'")
	id := testbed.FindIDOnNode(t, database, sender.GRPC, "fanOut")
	testbed.Must(t, runOrchestration(t, client, fanOut, perdure.None{}, perdure.ID(id)))
	if pgtest.Query(t, database, "SELECT count(*) FROM perdure.posts") == "0" {
		t.Fatal("no outbox message is in flight")
	}
	file := createBackup(t, sender)

	for store, partitions := range map[string]string{t.TempDir(): "0", pgtest.URL(t): "5"} {
		testbed.Output(t, newCommand(t, "restore", file, "--store", store, "--partitions", partitions))
		restored := testbed.Dial(t, testbed.StartServerOn(t, store).GRPC)
		testbed.StartWorker(t, restored, app)
		for i := range targets {
			key := sequences.Key(strconv.Itoa(i))
			_, err := perdure.Call(t.Context(), restored, recordNumber, key, rounds+1)
			testbed.Must(t, err)
			actual, _, err := perdure.Read(t.Context(), restored, key)
			if actual != (sequenceState{Count: rounds + 1}) || err != nil {
				t.Errorf("%s is %+v (%v)", key, actual, err)
			}
		}
	}
}
