package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func createBackup(t *testing.T, server *testbed.Server) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "backup")
	runClientCommand(t, server.GRPC, "backup", file)
	return file
}

// restoreAndServe returns the address of a server on the restored store.
func restoreAndServe(t *testing.T, file, store string) (addr string) {
	t.Helper()
	testbed.Output(t, newCommand(t, "restore", file, "--store", store))
	return testbed.Start(t, newServeCommand(t, store)).WaitForOutput(testbed.ServingPattern)[0]
}

func waitForPendingKind(t *testing.T, client *perdure.Client, id string, kind perdure.WaitKind) {
	t.Helper()
	testbed.WaitUntil(t, id+" waits for its "+string(kind), func() bool {
		waits, _, err := client.Waits(t.Context(), id)
		return err == nil && len(waits) == 1 && waits[0].Kind == kind
	})
}

// storeLargeRuns starts mebibytes runs that no worker executes, each with an input of 1 MiB.
func storeLargeRuns(t *testing.T, addr string, mebibytes int) {
	t.Helper()
	client := testbed.Dial(t, addr)
	for i := range mebibytes {
		_, err := perdure.Start(t.Context(), client, echo, strings.Repeat("x", 1<<20), perdure.ID(strconv.Itoa(i)))
		testbed.Must(t, err)
	}
}

func TestBackupUnderLoadIsConsistent(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	client := testbed.Dial(t, server.GRPC)
	testbed.StartWorker(t, client, newBankApp())
	l := startLoad(t, client)
	acknowledged := map[string]int64{}
	for range 3 {
		target := l.transfers.Load() + 20
		l.waitForTransfers(t, target)
		acknowledged[createBackup(t, server)] = target
	}
	l.stopLoops()
	l.verifyState(t)

	for file, minTransfers := range acknowledged {
		restored := testbed.Dial(t, restoreAndServe(t, file, t.TempDir()))
		var ids []string
		var open int
		for run, err := range restored.Instances(t.Context(), perdure.InstanceFilter{}) {
			testbed.Must(t, err)
			if ids = append(ids, run.ID); run.Ended.IsZero() {
				open++
			}
		}
		t.Logf("the backup has %d transfers, %d of them in flight", len(ids), open)
		if int64(len(ids)) < minTransfers {
			t.Errorf("the backup lacks some of the %d transfers that were acknowledged before it", minTransfers)
		}
		testbed.StartWorker(t, restored, newBankApp())
		assertBalances(t, restored, ids)
	}
}

// assertBalances asserts that the account balances are exactly the sum of the transfers in ids.
func assertBalances(t *testing.T, client *perdure.Client, ids []string) {
	t.Helper()
	var expected, actual [accountCount]int
	for _, id := range ids {
		run, err := client.WaitEnded(t.Context(), id)
		testbed.Must(t, err)
		var o order
		testbed.Must(t, json.Unmarshal(run.Input, &o))
		if (run.Status == perdure.Failed) != o.Abort {
			t.Errorf("%+v is %s", o, run.Status)
		} else if !o.Abort {
			expected[o.From] -= o.Amount
			expected[o.To] += o.Amount
		}
	}
	for i := range actual {
		var err error
		actual[i], err = perdure.Call(t.Context(), client, getBalance, getAccountKey(i), perdure.None{})
		testbed.Must(t, err)
	}
	if actual != expected {
		t.Errorf("the balances are %v, expected %v", actual, expected)
	}
}

func TestRestorePreservesLocksTimersAndHubs(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), testbed.StartServer(t)
	sleeper := perdure.NewOrchestration[time.Duration, perdure.None]("nap")
	app := newScriptApp()
	perdure.HandleOrchestration(app, sleeper, func(ctx *perdure.Context, d time.Duration) (none perdure.None, _ error) {
		_, err := ctx.After(d).Get()
		return none, err
	})
	client := testbed.Dial(t, server.GRPC, perdure.Hub("shop"))
	testbed.StartWorker(t, client, app)
	_, err := perdure.Start(ctx, client, lockHolder, perdure.None{}, perdure.ID("holder"))
	testbed.Must(t, err)
	waitForPendingKind(t, client, "holder", perdure.WaitEvent)
	testbed.Must(t, perdure.Signal(ctx, client, add, counter, 7))
	for id, d := range map[string]time.Duration{"long": time.Hour, "short": time.Second} {
		_, err = perdure.Start(ctx, client, sleeper, d, perdure.ID(id))
		testbed.Must(t, err)
		_, err = client.WaitStarted(ctx, id)
		testbed.Must(t, err)
	}
	file := createBackup(t, server)
	server.Kill()

	client = testbed.Dial(t, restoreAndServe(t, file, t.TempDir()), perdure.Hub("shop"))
	testbed.StartWorker(t, client, app)
	waitForPendingKind(t, client, "long", perdure.WaitTimer)
	_, err = sleeper.Run(client, "short").Wait(ctx)
	testbed.Must(t, err)
	for entity, err := range perdure.List(ctx, client, counters, perdure.EntityFilter{Stateless: true}) {
		if err != nil || entity.LockedBy != "holder" || entity.State != 0 {
			t.Errorf("the counter is %+v (%v), expected it locked and unchanged", entity, err)
		}
	}
	testbed.Must(t, perdure.Raise(ctx, client, approved, "holder", "go"))
	if actual, err := perdure.Call(ctx, client, add, counter, 0); actual != 7 || err != nil {
		t.Errorf("the signal behind the lock left %d (%v)", actual, err)
	}
}

func TestBackupRequiresUnrestrictedToken(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--token-file", writeFile(t, "tokens",
		"token-for-default hub=default\ntoken-for-the-shop hub=shop\ntoken-for-reading read-only\n"))
	for _, token := range []string{"token-for-default", "token-for-the-shop"} {
		assertExitCode(t, 7, newClientCommand(t, server.GRPC, "backup", "-", "--token", token), "not limited to one")
	}
	runClientCommand(t, server.GRPC, "backup", "-", "--token", "token-for-reading")
}

func TestStalledBackupBlocksNeitherRequestsNorShutdown(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	storeLargeRuns(t, server.GRPC, 24) // more than the stream's flow-control window
	var stderr bytes.Buffer
	backup := newClientCommand(t, server.GRPC, "backup", "-")
	backup.Stderr = &stderr
	output, err := backup.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, backup.Start())
	_, err = output.Read(make([]byte, 1))
	testbed.Must(t, err)

	testbed.Must(t, perdure.Signal(t.Context(), testbed.Dial(t, server.GRPC), add, counter, 1))
	server.Stop()
	_, err = io.Copy(io.Discard, output)
	testbed.Must(t, err)
	if backup.Wait() == nil || !strings.Contains(stderr.String(), "broke off") {
		t.Errorf("the backup ended with: %s", &stderr)
	}
}

func TestRestoreFromPipeIsInterruptible(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	storeLargeRuns(t, server.GRPC, 1)
	backupData, err := os.ReadFile(createBackup(t, server))
	testbed.Must(t, err)
	store := filepath.Join(t.TempDir(), "store")
	restore := newCommand(t, "restore", "-", "--store", store)
	input, err := restore.StdinPipe()
	testbed.Must(t, err)
	process := testbed.Start(t, restore)
	_, err = input.Write(backupData[:512<<10]) // returns once the restore is in the middle of a block
	testbed.Must(t, err)

	testbed.Must(t, process.Terminate())
	process.WaitForOutput("interrupted")
	if _ = process.Wait(); restore.ProcessState.ExitCode() != 130 {
		t.Errorf("it ended with %v", restore.ProcessState)
	}
	if _, err := os.Stat(store); !os.IsNotExist(err) {
		t.Errorf("the directory still exists (%v)", err)
	}
}

func TestKilledRestoreIsRejectedAndRetryable(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	storeLargeRuns(t, server.GRPC, 4)
	file, store := createBackup(t, server), t.TempDir()
	backupData, err := os.ReadFile(file)
	testbed.Must(t, err)

	restore := newCommand(t, "restore", "-", "--store", store)
	input, err := restore.StdinPipe()
	testbed.Must(t, err)
	process := testbed.Start(t, restore)
	_, err = input.Write(backupData[:len(backupData)-1]) // returns once most has been read, and so committed
	testbed.Must(t, err)
	process.Kill()

	testbed.AssertFails(t, newServeCommand(t, store), "a restore that did not finish")
	restored := testbed.Dial(t, restoreAndServe(t, file, store))
	if run, _, err := restored.Instance(t.Context(), "3"); len(run.Input) < 1<<20 || err != nil {
		t.Errorf("the last run has %d bytes of input (%v)", len(run.Input), err)
	}
}
