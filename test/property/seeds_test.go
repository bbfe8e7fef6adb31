package property

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var (
	seedCount = flag.Int("seeds", 300, "number of seeds for each property")
	firstSeed = flag.Int("first-seed", 0, "the first seed")
)

// coverage counts the situations that the seeds have reached.
type coverage map[string]int

// runSeeds calls check once for each seed, under simulated time. If enough
// seeds ran, it fails unless they reached each of requiredCoverage.
func runSeeds(t *testing.T, requiredCoverage []string, check func(*testing.T, *rand.Rand, coverage)) {
	reached := coverage{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { check(t, rand.New(rand.NewPCG(uint64(seed), 0)), reached) })
		})
	}
	t.Log(reached)
	for _, situation := range requiredCoverage {
		if reached[situation] == 0 && *seedCount >= 100 && !t.Failed() {
			t.Errorf("no seed reached %q", situation)
		}
	}
}

// startEngine returns a client of a new embedded engine. Its workers log nothing, since stalls are expected.
func startEngine(t *testing.T) *perdure.Client {
	return testbed.New(t, testbed.Embedded, node.Config{}).Client(perdure.Logger(slog.New(slog.DiscardHandler)))
}

// startWorker runs app with or without cached executions.
func startWorker(t *testing.T, random *rand.Rand, client *perdure.Client, app *perdure.App) *perdure.Worker {
	return testbed.StartWorker(t, client, app, perdure.MaxKept(chooseOne(random, 0, 100)))
}

func getInstance(t *testing.T, client *perdure.Client, id string) perdure.Instance {
	t.Helper()
	run, _, err := client.Instance(t.Context(), id)
	testbed.Must(t, err)
	return run
}

func chooseOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func logOnFailure(t *testing.T, format string, args ...any) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf(format, args...)
		}
	})
}
