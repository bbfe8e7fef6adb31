package main

import (
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestGCPercentAddsConstantHeadroom(t *testing.T) {
	for baseBytes, expected := range map[uint64]int{0: 1300, 4 << 20: 1300, 48 << 20: 200, 480 << 20: 110, 16 << 30: 100} {
		testbed.AssertEqual(t, computeGCPercent(baseBytes), expected)
	}
}

// startServerWithEnv starts a server on PostgreSQL, with GOGC and GOMEMLIMIT empty unless env sets them.
// It returns the gRPC address, and a function that reads the gauge perdure_go_<name>.
func startServerWithEnv(t *testing.T, env ...string) (addr string, readGauge func(name string) int) {
	t.Helper()
	cmd := newServeCommand(t, pgtest.URL(t))
	cmd.Env = append(append(cmd.Env, "GOGC=", "GOMEMLIMIT="), env...)
	addresses := testbed.Start(t, cmd).WaitForOutput(testbed.ServingPattern)
	return addresses[0], func(name string) int {
		scrape := fetchPage(t, http.DefaultClient, "http://"+addresses[1]+"/metrics", "")
		match := regexp.MustCompile(`\nperdure_go_` + name + ` (\S+)`).FindStringSubmatch(scrape)
		if match == nil {
			t.Fatalf("/metrics has no perdure_go_%s", name)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		testbed.Must(t, err)
		return int(value)
	}
}

func TestGCPercentFallsAsLiveHeapGrows(t *testing.T) {
	t.Parallel()
	addr, readGauge := startServerWithEnv(t)
	initialPercent := readGauge("gc_gogc_percent")
	if initialPercent <= 300 {
		t.Errorf("the GC percent of an idle server is %d, expected more than 300", initialPercent)
	}
	storeLargeRuns(t, addr, 48)
	testbed.WaitUntil(t, "the GC percent has fallen", func() bool { return readGauge("gc_gogc_percent") < initialPercent })
}

func TestGCTunerRespectsGOGC(t *testing.T) {
	t.Parallel()
	_, readGauge := startServerWithEnv(t, "GOGC=50")
	testbed.AssertEqual(t, readGauge("gc_gogc_percent"), 50)
}

func TestGCTunerRespectsGOMEMLIMIT(t *testing.T) {
	t.Parallel()
	const limitBytes = 64 << 20
	_, readGauge := startServerWithEnv(t, "GOMEMLIMIT=64MiB")
	testbed.AssertEqual(t, readGauge("gc_gomemlimit_bytes"), limitBytes)
	if heapGoal := readGauge("memstats_next_gc_bytes"); heapGoal > limitBytes {
		t.Errorf("the heap goal is %d bytes, expected at most %d", heapGoal, limitBytes)
	}
}
