package bankjs_test

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// expectedOutput is the output after the first line, which names the endpoint.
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

func assertScenarioOutput(t *testing.T, bank *exec.Cmd) {
	t.Helper()
	if _, actual, _ := strings.Cut(testbed.Output(t, bank), "\n"); actual != expectedOutput {
		t.Errorf("%s printed:\n%s\nexpected:\n%s", bank, actual, expectedOutput)
	}
}

func TestScenarioOutputMatchesGoBankOnSharedServer(t *testing.T) {
	t.Parallel()
	bank := newNodeCommand(t, "src/main.ts")
	server := testbed.StartServer(t)
	bank.Env = append(bank.Env, "PERDURE_ENDPOINT="+server.GRPC)

	assertScenarioOutput(t, bank)
	assertScenarioOutput(t, newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC))
	assertScenarioOutput(t, testbed.Command(t, testbed.Build(t, "apps/bank"), "--endpoint", server.GRPC))
	assertScenarioOutput(t, newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC))
}

func TestScenarioTerminatesInterruptedTransfer(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	bank := newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC)
	_, err := perdure.Start(t.Context(), testbed.Dial(t, server.GRPC), lockedTransfer,
		order{From: "alice", To: "bob", Amount: 1}, perdure.ID("bank-transfer"))
	testbed.Must(t, err)

	assertScenarioOutput(t, bank)
}

func TestTokenIsReadFromEnvironment(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--token", "secret")
	testbed.AssertFails(t, newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC), "PERDURE_TOKEN",
		"needs a token")

	bank := newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC)
	bank.Env = append(bank.Env, "PERDURE_TOKEN=secret")
	assertScenarioOutput(t, bank)
}

func TestScenarioReportsUnreachableServer(t *testing.T) {
	t.Parallel()
	t.Run("the server has stopped", func(t *testing.T) {
		server := testbed.StartServer(t)
		bank := newNodeCommand(t, "src/main.ts", "--endpoint", server.GRPC)
		server.Stop()
		testbed.AssertFails(t, bank, "no server answers at "+server.GRPC, "perdure serve")
	})
	t.Run("the port accepts but never responds", func(t *testing.T) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		testbed.Must(t, err)
		defer silent.Close()
		testbed.AssertFails(t, newNodeCommand(t, "src/main.ts", "--endpoint", silent.Addr().String()),
			"no server answers")
	})
}
