package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// These run over the stream against the real server, with default settings.
// They vary the sizes that the comparison in bench/ keeps fixed.

func TestMain(m *testing.M) { testbed.Main(m) }

type benchDocument struct {
	Count int
	Body  string
}

var (
	benchEcho      = perdure.NewActivity[string, string]("echo")
	benchRelay     = perdure.NewOrchestration[string, string]("relay")
	benchFanOut    = perdure.NewOrchestration[int, int]("fanOut")
	benchChain     = perdure.NewOrchestration[int, int]("chain")
	benchMove      = perdure.NewOrchestration[[2]int, perdure.None]("move")
	benchDocuments = perdure.NewEntity[benchDocument]("document")
	benchWrite     = perdure.NewOp[string, perdure.None](benchDocuments, "write")
	benchAdd       = perdure.NewOp[int, int](benchDocuments, "add")
)

func newBenchApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleActivity(app, benchEcho, func(_ context.Context, s string) (string, error) { return s, nil })
	perdure.HandleOp(app, benchWrite, func(d *benchDocument, body string) { d.Body = body })
	perdure.HandleOp(app, benchAdd, func(d *benchDocument, n int) int {
		d.Count += n
		return d.Count
	})
	perdure.HandleOrchestration(app, benchRelay, func(ctx *perdure.Context, s string) (_ string, err error) {
		for i := 0; i < 3 && err == nil; i++ {
			s, err = benchEcho.Call(ctx, s)
		}
		return s, err
	})
	perdure.HandleOrchestration(app, benchChain, func(ctx *perdure.Context, n int) (done int, err error) {
		for ; done < n && err == nil; done++ {
			_, err = benchEcho.Call(ctx, "")
		}
		return done, err
	})
	perdure.HandleOrchestration(app, benchFanOut, func(ctx *perdure.Context, n int) (int, error) {
		calls := make([]perdure.Future[string], n)
		for i := range calls {
			calls[i] = benchEcho.Start(ctx, "")
		}
		results, err := perdure.All(calls...)
		return len(results), err
	})
	perdure.HandleOrchestration(app, benchMove, func(ctx *perdure.Context, pair [2]int) (perdure.None, error) {
		from, to := getBenchKey(pair[0]), getBenchKey(pair[1])
		return perdure.None{}, ctx.Atomically(func() error {
			_, err := perdure.All(benchAdd.Start(ctx, from, -1), benchAdd.Start(ctx, to, 1))
			return err
		}, from, to)
	})
	return app
}

func getBenchKey(i int) perdure.Key[benchDocument] { return benchDocuments.Key(fmt.Sprint(i)) }

func startBenchClient(b *testing.B) *perdure.Client {
	client := testbed.Dial(b, testbed.StartServer(b).GRPC)
	testbed.StartWorker(b, client, newBenchApp())
	return client
}

func expectRun[I any, O comparable](
	b *testing.B, c *perdure.Client, o perdure.Orchestration[I, O], input I, expected O,
) error {
	run, err := perdure.Start(b.Context(), c, o, input)
	if err != nil {
		return err
	}
	actual, err := run.Wait(b.Context())
	if err == nil && actual != expected {
		err = fmt.Errorf("%s returned %.40v", o.Name(), actual)
	}
	return err
}

// generateText returns that many random letters, which compress poorly.
func generateText(bytes int) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	for range bytes {
		text.WriteByte(byte('a' + random.IntN(26)))
	}
	return text.String()
}

func forEachSize(b *testing.B, sizes []int, run func(b *testing.B, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

func BenchmarkThreeStepsWithPayloadBytes(b *testing.B) {
	forEachSize(b, []int{100, 10_000, 1_000_000}, func(b *testing.B, size int) {
		client, payload := startBenchClient(b), generateText(size)
		testbed.Throughput(b, func(int) error { return expectRun(b, client, benchRelay, payload, payload) })
	})
}

func BenchmarkCallsWithStateBytes(b *testing.B) {
	forEachSize(b, []int{100, 100_000}, func(b *testing.B, size int) {
		const entities = 100
		client, body := startBenchClient(b), generateText(size)
		testbed.Repeat(b, entities, 8, func(i int) error {
			return perdure.Signal(b.Context(), client, benchWrite, getBenchKey(i), body)
		})
		testbed.Throughput(b, func(i int) error {
			_, err := perdure.Call(b.Context(), client, benchAdd, getBenchKey(i%entities), 1)
			return err
		})
	})
}

func BenchmarkTransfersAmongAccounts(b *testing.B) {
	forEachSize(b, []int{2, 10, 100_000}, func(b *testing.B, accounts int) {
		client := startBenchClient(b)
		testbed.Throughput(b, func(int) error {
			from := rand.IntN(accounts)
			return expectRun(b, client, benchMove, [2]int{
				from, (from + 1 + rand.IntN(accounts-1)) % accounts,
			}, perdure.None{})
		})
	})
}

func benchmarkSteps(b *testing.B, o perdure.Orchestration[int, int], sizes ...int) {
	forEachSize(b, sizes, func(b *testing.B, steps int) {
		client := startBenchClient(b)
		for b.Loop() {
			testbed.Must(b, expectRun(b, client, o, steps, steps))
		}
	})
}

func BenchmarkFanOutOfSteps(b *testing.B) { benchmarkSteps(b, benchFanOut, 5_000, 50_000) }
func BenchmarkChainOfSteps(b *testing.B)  { benchmarkSteps(b, benchChain, 1_000, 10_000) }

func BenchmarkAmongRuns(b *testing.B) {
	forEachSize(b, []int{1_000, 1_000_000}, func(b *testing.B, stored int) {
		client := startBenchClient(b)
		var midpoint time.Time
		for range 2 {
			midpoint = time.Now()
			testbed.Repeat(b, stored/2, 512, func(int) error { return expectRun(b, client, benchChain, 0, 0) })
		}
		for name, filter := range map[string]perdure.InstanceFilter{
			"newest":   {},
			"older":    {CreatedTo: midpoint, Payloads: true},
			"byPrefix": {IDPrefix: "0"},
			"running":  {Statuses: []perdure.Status{perdure.Running, perdure.Pending}},
		} {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					for _, err := range client.Instances(b.Context(), filter) { // a page is 500 runs
						testbed.Must(b, err)
						break
					}
				}
			})
		}
		b.Run("threeSteps", func(b *testing.B) {
			testbed.Throughput(b, func(int) error { return expectRun(b, client, benchChain, 3, 3) })
		})
		startTime := time.Now()
		purged, err := client.PurgeWhere(b.Context(), perdure.PurgeFilter{CreatedTo: midpoint})
		testbed.Must(b, err)
		b.Logf("purged %d runs, %.0f a second", purged, float64(purged)/time.Since(startTime).Seconds())
	})
}

// slowDisk adds to each commit what a slow fsync would.
type slowDisk struct{ storage.Store }

func (d slowDisk) Commit(writes []storage.Write) error {
	time.Sleep(5 * time.Millisecond)
	return d.Store.Commit(writes)
}

// This benchmark embeds the engine, because the server has no option for slowDisk.
func BenchmarkThreeStepsOnASlowDiskWithCallers(b *testing.B) {
	forEachSize(b, []int{1, 64, 1024}, func(b *testing.B, callers int) {
		disk, err := pebble.Open(b.TempDir(), testbed.NewLogger(b))
		testbed.Must(b, err)
		n, err := node.Start(slowDisk{disk}, node.Config{})
		testbed.Must(b, err)
		b.Cleanup(func() { testbed.Must(b, n.Close()) })
		client, err := perdure.Embed(nodeEngine{n})
		testbed.Must(b, err)
		b.Cleanup(func() { _ = client.Close() })
		testbed.StartWorker(b, client, newBenchApp())
		b.ResetTimer()
		testbed.Repeat(b, b.N, callers, func(int) error { return expectRun(b, client, benchChain, 3, 3) })
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
	})
}
