package formats

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

const format1EventKinds = `executionStarted executionCompleted executionTerminated executionSuspended executionResumed
	orchestratorStarted taskScheduled taskCompleted taskFailed timerCreated timerFired eventSent eventRaised
	subOrchestrationInstanceCreated subOrchestrationInstanceCompleted subOrchestrationInstanceFailed
	entityOperationSignaled entityOperationCalled entityOperationCompleted entityOperationFailed
	entityLockRequested entityLockGranted entityUnlockSent`

// Equal outputs show that the code also gets the same results, times and ids as it did then.
func TestReleasedHistoriesReplayToTheSameResults(t *testing.T) {
	for version := 1; version <= latestReleasedFormat; version++ {
		sample := getBasicDirectory(version)
		t.Run(filepath.Base(sample), func(t *testing.T) { replayHistories(t, sample) })
	}
}

func replayHistories(t *testing.T, sample string) {
	seen := map[string]bool{}
	for _, name := range append(slices.Sorted(maps.Keys(historyOrchestrations)), "versioned") {
		path := sample + "/histories/" + name + ".json"
		var replayed string
		perduretest.Replay(t, newHistoryApp(func(output string) { replayed = output }), path)

		data, err := os.ReadFile(path)
		testbed.Must(t, err)
		var history perdure.History
		testbed.Must(t, json.Unmarshal(data, &history))
		for _, event := range history {
			seen[event.Kind] = true
		}
		var end struct{ Result string }
		testbed.Must(t, json.Unmarshal(history[len(history)-1].Details, &end))
		if slices.Contains([]string{"failure", "terminated", "unfinished"}, name) {
			continue
		}
		var recorded string
		if err := json.Unmarshal([]byte(end.Result), &recorded); err != nil || replayed != recorded {
			t.Errorf("%s returns %q, but its history ends with %+v", name, replayed, end)
		}
	}
	for kind := range strings.FieldsSeq(format1EventKinds) {
		if !seen[kind] {
			t.Errorf("no history has the event %s", kind)
		}
	}
}
