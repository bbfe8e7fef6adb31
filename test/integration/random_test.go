package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var (
	programCount = flag.Int("plans", 12, "how many random orchestrations to compare")
	programSeed  = flag.Uint64("plan-seed", 1, "the seed of the random orchestrations")
)

type cacheSizes struct {
	name             string
	cacheSize, bytes int
	workers          int
}

var fullCaches = cacheSizes{name: "full size", cacheSize: 10_000, workers: 1}

func TestRandomProgramsRecordSameHistoryForAllCacheSizes(t *testing.T) {
	random := rand.New(rand.NewPCG(*programSeed, 0))
	programs := make([]program, *programCount)
	for i := range programs {
		programs[i] = generateProgram(random, fmt.Sprint("plan", i), 0)
	}
	var expected map[string][]string
	for _, transportKind := range testbed.Transports {
		for _, sizes := range []cacheSizes{
			fullCaches,
			{name: "size one", cacheSize: 1, bytes: 1, workers: 1},
			{name: "uncached", cacheSize: 0, bytes: 1, workers: 1},
			{name: "two workers", cacheSize: 3, workers: 2},
		} {
			t.Run(fmt.Sprint(transportKind, "/", sizes.name), func(t *testing.T) {
				h := newHarness(t, testbed.New(t, transportKind, node.Config{CacheBytes: sizes.bytes}), 5*time.Minute)
				traces := runPrograms(h, programs, sizes)
				if expected == nil {
					expected = traces
				}
				testbed.AssertEqual(h, slices.Sorted(maps.Keys(traces)), slices.Sorted(maps.Keys(expected)))
				for name, lines := range traces {
					assertEqualLines(h, name, lines, expected[name])
				}
			})
		}
	}
	all := fmt.Sprint(expected)
	// Recorded as "archive".
	generated := slices.DeleteFunc(slices.Clone(stepKinds), func(kind string) bool { return kind == "continue" })
	for _, part := range append(generated, "archive", "task_failed", "instance_failed", "operation_failed", "COMMIT",
		"ABORT") {
		if *programSeed == 1 && !strings.Contains(all, part) {
			t.Errorf("no history has %s, so the random programs lack coverage", part)
		}
	}
}

func assertEqualLines(h *testbed.Harness, name string, lines, expected []string) {
	lines, expected = append(slices.Clip(lines), "(the end)"), append(slices.Clip(expected), "(the end)")
	for i := range min(len(lines), len(expected)) {
		if lines[i] != expected[i] {
			h.Errorf("%s differs at line %d:\n got %s\nexpected %s", name, i, lines[i], expected[i])
			return
		}
	}
}

// runPrograms runs programs concurrently, and returns their traces: the history of every execution, the outcomes,
// the entity states and the attempt count of each activity.
func runPrograms(h *testbed.Harness, programs []program, sizes cacheSizes) map[string][]string {
	var archived sync.Map // by run: its executions that have continued as new
	activities := registerInterpreter(h, func(id string) error {
		events, err := getRawHistory(h, id)
		earlier, _ := archived.LoadOrStore(id, new(testbed.Recorder[rawEvents]))
		earlier.(*testbed.Recorder[rawEvents]).Add(events)
		return err
	})
	for range sizes.workers {
		testbed.StartWorker(h, h.Fixture.Client(), h.App, perdure.MaxKept(sizes.cacheSize))
	}
	for _, p := range programs {
		h.StartRun(Interpreter, p, perdure.ID(p.Owner))
	}

	traces, checker := map[string][]string{}, newReplayChecker(h)
	var traceRun func(id string) []string
	traceRun = func(id string) (lines []string) {
		run := waitForEndWithoutStall(h, id)
		var executions []rawEvents
		if earlier, ok := archived.Load(id); ok {
			executions = earlier.(*testbed.Recorder[rawEvents]).GetAll()
		}
		for _, events := range append(executions, testbed.NewResult(getRawHistory(h, id)).Must(h)) {
			checker.check(run, events)
			lines = append(lines, normalizeHistory(h, events)...)
			for _, event := range events {
				if child := event.GetSubOrchestrationInstanceCreated(); child != nil {
					lines = append(lines, traceRun(child.InstanceId)...)
				}
			}
		}
		return append(lines, fmt.Sprintf("%s %s %s", run.Status, run.Output, run.CustomStatus))
	}
	for _, p := range programs {
		traces[p.Owner] = normalizeText(traceRun(p.Owner))
		traces["the entities of "+p.Owner] = readEntities(h, p)
	}
	traces["the shared counter"] = []string{h.Call(AddToCounter, sharedCounter, 0).Must(h)}
	activities.mu.Lock()
	defer activities.mu.Unlock()
	for _, label := range slices.Sorted(maps.Keys(activities.attempts)) {
		traces["attempts"] = append(traces["attempts"], fmt.Sprint(label, " ", activities.attempts[label]))
	}
	return traces
}

func waitForEndWithoutStall(h *testbed.Harness, id string) (run perdure.Instance) {
	testbed.WaitUntil(h, id+" has ended", func() bool {
		if run = h.GetInstance(id); run.Stalled != "" {
			h.Fatalf("%s has stalled: %s", id, run.Stalled)
		}
		return run.Status == perdure.Completed || run.Status == perdure.Failed
	})
	return run
}

// readEntities reads the entities of p through calls, which queue behind pending signals and any leaked lock.
func readEntities(h *testbed.Harness, p program) []string {
	lines := []string{fmt.Sprint(
		h.Call(Deposit, Accounts.Key(p.Owner+"/a"), 0), h.Call(Deposit, Accounts.Key(p.Owner+"/b"), 0), h.Call(Lines,
			Journals.Key(p.Owner), perdure.None{}),
	)}
	for _, step := range p.Steps {
		for _, child := range step.Children {
			lines = append(lines, readEntities(h, child)...)
		}
	}
	return lines
}
