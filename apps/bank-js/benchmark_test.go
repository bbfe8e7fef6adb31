package bankjs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// BenchmarkJavaScriptWorkers measures a Go client against two workers on Microsoft's SDK: one for entities, and one for
// orchestrations.
func BenchmarkJavaScriptWorkers(b *testing.B) {
	const accountCount = 1000
	server := testbed.StartServer(b)
	for _, jsRole := range []string{"entities", "orchestrations"} {
		testbed.Start(b, newNodeCommand(b, "testdata/worker.ts", server.GRPC, jsRole))
	}
	client := testbed.Dial(b, server.GRPC)
	fund := func(op perdure.Op[account, int64, int64], i int) error {
		_, err := perdure.Call(b.Context(), client, op, accounts.Key(fmt.Sprint(i%accountCount)), 1_000_000)
		return err
	}
	testbed.Repeat(b, accountCount, 64, func(i int) error { return fund(open, i) })

	b.Run("call", func(b *testing.B) { testbed.Throughput(b, func(i int) error { return fund(deposit, i) }) })
	b.Run("transfer", func(b *testing.B) {
		testbed.Throughput(b, func(int) error {
			pair := rand.Perm(accountCount)
			run, err := perdure.Start(b.Context(), client, lockedTransfer,
				order{From: fmt.Sprint(pair[0]), To: fmt.Sprint(pair[1]), Amount: 1})
			if err != nil {
				return err
			}
			result, err := run.Wait(b.Context())
			if err == nil && !result.Success {
				err = fmt.Errorf("the transfer returned %+v", result)
			}
			return err
		})
	})
}
