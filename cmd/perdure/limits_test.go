package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// assertLimitExceeded asserts that err is ErrInvalid, and that its message names each of numbers.
func assertLimitExceeded(t *testing.T, err error, numbers ...int) {
	t.Helper()
	testbed.AssertErrorIs(t, err, perdure.ErrInvalid)
	for _, number := range numbers {
		testbed.AssertContains(t, err.Error(), strconv.Itoa(number))
	}
}

// makeJSONString returns a string whose JSON has size bytes.
func makeJSONString(size int) string { return strings.Repeat("x", size-len(`""`)) }

func TestDefaultLimitsAreExact(t *testing.T) {
	t.Parallel()
	client := dialWithWorker(t, testbed.StartServer(t).GRPC)

	testbed.Must(t, runOrchestration(t, client, echo, makeJSONString(4<<20)))
	assertLimitExceeded(t, runOrchestration(t, client, echo, makeJSONString(4<<20+1)), 4194305, 4194304)

	id := strings.Repeat("é", 256)
	testbed.Must(t, runOrchestration(t, client, echo, "", perdure.ID(id)))
	assertLimitExceeded(t, runOrchestration(t, client, echo, "", perdure.ID(id+"x")), 257, 256)

	key := strings.Repeat("é", 100-len("@counter@"))
	testbed.Must(t, perdure.Signal(t.Context(), client, add, counters.Key(key), 1))
	assertLimitExceeded(t, perdure.Signal(t.Context(), client, add, counters.Key(key+"x"), 1), 101, 100)
}

func TestFlagsSetLimits(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server := testbed.StartServer(t, "--max-payload=1KiB", "--max-message=8KiB",
			"--max-history=16kB", "--max-instance-id=40", "--max-entity-id=12")
		client := dialWithWorker(t, server.GRPC, transportOption)

		assertLimitExceeded(t, runOrchestration(t, client, echo, makeJSONString(1025)), 1025, 1024)
		assertLimitExceeded(t, runOrchestration(t, client, echo, makeJSONString(9000)), 8192)
		assertLimitExceeded(t, runOrchestration(t, client, echo, "", perdure.ID(strings.Repeat("x", 41))), 41, 40)
		assertLimitExceeded(t, perdure.Signal(t.Context(), client, add, counters.Key("1234"), 1), 13, 12)

		// An oversized result from a worker fails its task or its run.
		assertLimitExceeded(t, runOrchestration(t, client, padEach, []int{2000}), 2002, 1024)
		assertLimitExceeded(t, runOrchestration(t, client, padEach, []int{9000}), 8192)
		assertLimitExceeded(t, runOrchestration(t, client, padEach, slices.Repeat([]int{1000}, 20)), 16000)
		testbed.Must(t, runOrchestration(t, client, padEach, []int{1000, 1000}))
	})
}
