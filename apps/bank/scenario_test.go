package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// expectedOutput is the output after the first line, which names the engine's location.
const expectedOutput = `Worker started successfully

--- Initializing accounts ---
Alice balance: 1000
Bob balance: 500

--- Running transfer orchestration ---
Transfer orchestration started: bank-transfer
In critical section: true
Locked entities: BankAccount@alice, BankAccount@bob
From account balance: 1000
To account balance: 500
Transfer completed: {"success":true,"fromBalance":750,"toBalance":750,"message":"Transferred 250 from alice to bob"}

--- Final balances ---
Alice balance: 750
Bob balance: 750

--- Cleaning up ---
Worker stopped
`

func newBankCommand(t *testing.T, args ...string) *exec.Cmd {
	return testbed.Command(t, testbed.Build(t, "apps/bank"), args...)
}

func assertScenarioOutput(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if _, actual, _ := strings.Cut(testbed.Output(t, cmd), "\n"); actual != expectedOutput {
		t.Errorf("the bank printed:\n%s\nexpected:\n%s", actual, expectedOutput)
	}
}

func assertAliceBalance(t *testing.T, server *testbed.Server, options ...perdure.ClientOption) {
	t.Helper()
	alice, _, err := perdure.Read(t.Context(), testbed.Dial(t, server.GRPC, options...), Accounts.Key("alice"))
	if alice.Balance != 750 || err != nil {
		t.Errorf("on the server Alice has %d (%v), expected 750", alice.Balance, err)
	}
}

func TestEmbeddedScenarioRemovesTemporaryStore(t *testing.T) {
	cmd := newBankCommand(t)
	directory := t.TempDir()
	cmd.Dir = directory
	cmd.Env = append(cmd.Env, "TMPDIR="+directory)
	assertScenarioOutput(t, cmd)
	if entries, err := os.ReadDir(directory); len(entries) > 0 || err != nil {
		t.Errorf("unexpected directory entries %v (%v)", entries, err)
	}
}

func TestScenarioIsRepeatableOnStoreSharedWithServer(t *testing.T) {
	server := testbed.StartServer(t)
	testbed.AssertFails(t, newBankCommand(t, "--store", server.Store), "in use")
	server.Stop()

	assertScenarioOutput(t, newBankCommand(t, "--store", server.Store))
	assertScenarioOutput(t, newBankCommand(t, "--store", server.Store))
	server.Restart()
	assertAliceBalance(t, server)
}

func TestEndpointFlagUsesServer(t *testing.T) {
	server := testbed.StartServer(t)
	assertScenarioOutput(t, newBankCommand(t, "--endpoint", server.GRPC))
	assertScenarioOutput(t, newBankCommand(t, "--endpoint", server.GRPC))
	assertAliceBalance(t, server)

	server.Stop()
	testbed.AssertFails(t, newBankCommand(t, "--endpoint", server.GRPC), "connecting to "+server.GRPC)
}

func TestWorkerFlagServesOtherClients(t *testing.T) {
	testbed.AssertFails(t, newBankCommand(t, "--worker"), "needs --endpoint")

	server := testbed.StartServer(t)
	worker := testbed.Start(t, newBankCommand(t, "--worker", "--endpoint", server.GRPC))
	worker.WaitForOutput("Working for")
	_, err := perdure.Call(t.Context(), testbed.Dial(t, server.GRPC), Deposit, Accounts.Key("alice"), 750)
	testbed.Must(t, err)
	assertAliceBalance(t, server)
	worker.Stop()
}

func TestEndpointAndTokenAreReadFromEnvironment(t *testing.T) {
	server := testbed.StartServer(t, "--token", "secret")
	testbed.AssertFails(t, newBankCommand(t, "--endpoint", server.GRPC), "needs a token")

	cmd := newBankCommand(t)
	cmd.Env = append(cmd.Env, "PERDURE_ENDPOINT="+server.GRPC, "PERDURE_TOKEN=secret")
	assertScenarioOutput(t, cmd)
	assertAliceBalance(t, server, perdure.Token("secret"))
}

func TestScenarioTerminatesInterruptedTransfer(t *testing.T) {
	server := testbed.StartServer(t)
	_, err := perdure.Start(t.Context(), testbed.Dial(t, server.GRPC), Transfer,
		Order{From: "alice", To: "bob", Amount: 1}, perdure.ID(transferID))
	testbed.Must(t, err)
	assertScenarioOutput(t, newBankCommand(t, "--endpoint", server.GRPC))
}
