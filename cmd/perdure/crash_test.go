package main

import (
	"math/rand/v2"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const killCount = 15

func TestAcknowledgedWritesSurviveKillsAndApplyOnce(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server := testbed.StartServer(t)
		client := testbed.Dial(t, server.GRPC, transportOption)
		testbed.StartWorker(t, client, newBankApp())
		testbed.StartWorker(t, testbed.Dial(t, server.GRPC, transportOption), newBankApp())
		l := startLoad(t, client)

		random := rand.New(rand.NewPCG(2, 0))
		for range killCount {
			// If the increment is 0, the kill happens while the clients reconnect.
			target := l.transfers.Load() + random.Int64N(12)
			l.waitForTransfers(t, target)
			server.Restart()
		}
		l.stopLoops()

		server.Restart() // so that verifyState reads from disk
		l.verifyState(t)
	})
}

func TestStoreOpensAfterKillDuringCreation(t *testing.T) {
	t.Parallel()
	for files := range 6 {
		store := t.TempDir()
		first := testbed.Start(t, newServeCommand(t, store))
		testbed.WaitUntil(t, "the store has grown", func() bool {
			return len(listFileSizes(t, store)) > files || first.GetOutput() != ""
		})
		first.Kill()

		addr := testbed.Start(t, newServeCommand(t, store)).WaitForOutput(testbed.ServingPattern)[0]
		testbed.Must(t, runOrchestration(t, dialWithWorker(t, addr), echo, "hello"))
	}
}
