package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func waitForOutput(t *testing.T, server *testbed.Server, expected string, args ...string) {
	t.Helper()
	testbed.WaitUntil(t, "the output contains "+expected, func() bool {
		output, err := newClientCommand(t, server.GRPC, args...).Output()
		return err == nil && strings.Contains(string(output), expected)
	})
}

func TestPutAndDeleteRepairStalledEntity(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	for _, key := range []string{"put", "delete"} {
		runClientCommand(t, server.GRPC, "entities", "put", "counter", key, `"three"`) // no worker can check it yet
		runClientCommand(t, server.GRPC, "entities", "signal", "counter", key, "add", "1")
	}
	testbed.StartWorker(t, testbed.Dial(t, server.GRPC), newScriptApp())
	for _, key := range []string{"put", "delete"} {
		waitForOutput(t, server, `the operation "add", stalled: InvalidArgument: decoding the entity's state`,
			"entities", "show", "counter", key)
	}

	runClientCommand(t, server.GRPC, "entities", "put", "counter", "put", "3")
	waitForOutput(t, server, "4", "entities", "get", "counter", "put")
	waitForOutput(t, server, "@counter@delete", "entities", "delete", "counter", "delete", "--dry-run")
	runClientCommand(t, server.GRPC, "entities", "delete", "counter", "delete")
	waitForOutput(t, server, "1", "entities", "get", "counter", "delete")
}

func TestFailedSignalIsDiscardedByID(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	for range 2 {
		runClientCommand(t, server.GRPC, "entities", "signal", "note", "n", "write")
		runClientCommand(t, server.GRPC, "entities", "skip", "note", "n")
	}
	var before, after []struct{ ID string }
	testbed.Must(t, json.Unmarshal([]byte(runClientCommand(t, server.GRPC, "failed-signals", "list", "--json")), &before))
	if len(before) != 2 {
		t.Fatalf("got the failed signals %v, expected 2", before)
	}
	runClientCommand(t, server.GRPC, "failed-signals", "discard", "note", "n", before[0].ID)
	testbed.Must(t, json.Unmarshal([]byte(runClientCommand(t, server.GRPC, "failed-signals", "list", "--json")), &after))
	if len(after) != 1 || after[0] != before[1] {
		t.Errorf("got the failed signals %v, expected only %v", after, before[1])
	}
}

func TestFailedSignalRetentionFlagExpiresSignals(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--failed-signal-retention", "100ms")
	runClientCommand(t, server.GRPC, "entities", "signal", "note", "n", "write")
	runClientCommand(t, server.GRPC, "entities", "skip", "note", "n")
	waitForOutput(t, server, "[]", "failed-signals", "list", "--json")
}

func TestMalformedUTF16InputIsRejected(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "input.json")
	testbed.Must(t, os.WriteFile(file, []byte("\xFF\xFE\"\x00\x00\xD8\"\x00"), 0o600))
	cmd := newClientCommand(t, testbed.StartServer(t).GRPC, "instances", "start", "echo", "--input-file", file)
	testbed.AssertFails(t, cmd, "unpaired surrogate")
}
