package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
	"github.com/perdure-dev/perdure/perduretest"
)

// newClientCommand prepares a client command for a server.
func newClientCommand(t *testing.T, addr string, args ...string) *exec.Cmd {
	return newCommand(t, append(args, "--endpoint", addr)...)
}

// runClientCommand runs a client command that must succeed, and returns its standard output.
func runClientCommand(t *testing.T, addr string, args ...string) string {
	t.Helper()
	return testbed.Output(t, newClientCommand(t, addr, args...))
}

func assertExitCode(t *testing.T, code int, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	if testbed.AssertFails(t, cmd, parts...); cmd.ProcessState.ExitCode() != code {
		t.Errorf("%s exited with %d, expected %d", cmd, cmd.ProcessState.ExitCode(), code)
	}
}

func dialTransport(t *testing.T, addr string) transport.Conn {
	t.Helper()
	conn, err := transport.Dial(t.Context(), transport.Target{Address: addr})
	testbed.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestUnreachableServerErrorNamesAddress(t *testing.T) {
	t.Parallel()
	// The listener closes every connection. It keeps the port bound, so that no other test's server can use it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	addr, directory := listener.Addr().String(), t.TempDir()
	for _, args := range [][]string{
		{"instances", "list"},
		{"entities", "get", "a", "b"},
		{"backup", filepath.Join(directory, "file")},
	} {
		assertExitCode(t, 8, newClientCommand(t, addr, args...), "cannot reach a server at "+addr)
	}
	if remaining := listFileSizes(t, directory); len(remaining) > 0 {
		t.Errorf("the backup left %v", remaining)
	}
}

func TestCommandsUseTokenAndCertificate(t *testing.T) {
	t.Parallel()
	flags, _ := createSelfSignedCert(t)
	server := testbed.StartServer(t, append(flags, "--token", adminToken)...)
	for _, args := range [][]string{{"instances", "list"}, {"entities", "list"}, {"backup", "-"}} {
		assertExitCode(t, 8, newClientCommand(t, server.GRPC, args...), "cannot reach")
		assertExitCode(t, 8, newClientCommand(t, "https://"+server.GRPC, args...), "x509", "--tls-ca")
		args = append(args, "--tls-ca", flags[1])
		assertExitCode(t, 7, newClientCommand(t, server.GRPC, args...), "set PERDURE_TOKEN")
		assertExitCode(t, 7, newClientCommand(t, server.GRPC, append(args, "--token", "wrong")...), "not valid")
		allowed := newClientCommand(t, server.GRPC, args...)
		allowed.Env = append(allowed.Env, "PERDURE_TOKEN="+adminToken)
		testbed.Output(t, allowed)
	}
}

func TestHistoryCommandOutputReplays(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	client := testbed.Dial(t, server.GRPC)
	testbed.StartWorker(t, client, newBankApp())
	testbed.Must(t, runOrchestration(t, client, transfer, order{From: 0, To: 1, Amount: 5, Atomic: true}, perdure.ID("t")))

	printed := runClientCommand(t, server.GRPC, "instances", "history", "t", "--json")
	if !strings.Contains(printed, "entityOperationCalled") {
		t.Errorf("the history is %s", printed)
	}
	perduretest.Replay(t, newBankApp(), writeFile(t, "history.json", printed))
}

func TestIdempotencyKeyIsSharedWithSDK(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	_, err := perdure.Call(t.Context(), dialWithWorker(t, server.GRPC), add, counter, 1, perdure.IdempotencyKey("k"))
	testbed.Must(t, err)
	output := runClientCommand(t, server.GRPC, "entities", "call", "counter", "c", "add", "1", "--idempotency-key", "k")
	testbed.AssertEqual(t, output, "1\n")
}

func TestNonJSONStateIsPrintedAsText(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	entity := &protocol.EntityMetadata{InstanceId: "@note@n", SerializedState: wrapperspb.String("plain \x1b[2J\ntext")}
	request := &protocol.Request{Call: &protocol.Request_PutEntity{PutEntity: entity}}
	_, err := dialTransport(t, server.GRPC).Do(t.Context(), request)
	testbed.Must(t, err)

	testbed.AssertEqual(t, runClientCommand(t, server.GRPC, "entities", "get", "note", "n"), "plain \\u001b[2J\ntext\n")
	var listed []struct{ State string }
	testbed.Must(t, json.Unmarshal([]byte(runClientCommand(t, server.GRPC, "entities", "list", "--json")), &listed))
	if len(listed) != 1 || listed[0].State != entity.SerializedState.Value {
		t.Errorf("it listed %q", listed)
	}
}

func TestInputFileAcceptsByteOrderMarkAndUTF16(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	dialWithWorker(t, server.GRPC)
	start := func(content string) *exec.Cmd {
		file := writeFile(t, "input.json", content)
		return newClientCommand(t, server.GRPC, "instances", "start", "echo", "--wait", "-f", file)
	}
	for _, content := range []string{"\ufeff\"é\"\r\n", "\xff\xfe\"\x00\xe9\x00\"\x00"} {
		if actual := testbed.Output(t, start(content)); actual != "\"é\"\n" {
			t.Errorf("%q arrived as %q", content, actual)
		}
	}
	assertExitCode(t, 2, start("\"\xe9\""), "not valid UTF-8")
	assertExitCode(t, 2, start("\ufeff\"\xe9\""), "not valid UTF-8")
	assertExitCode(t, 2, newClientCommand(t, server.GRPC, "instances", "start", "echo", "\"\xe9\""), "not valid UTF-8")
}

func TestListAndBulkCommandsPaginate(t *testing.T) {
	t.Parallel()
	const itemCount = 1100
	server := testbed.StartServer(t)
	client := dialWithWorker(t, server.GRPC)
	var calls sync.WaitGroup
	for i := range itemCount {
		calls.Go(func() {
			_, err := perdure.Call(t.Context(), client, add, counters.Key(fmt.Sprint(i)), 1)
			if err = errors.Join(err, runOrchestration(t, client, echo, "hello")); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	for group, deletion := range map[string][]string{"instances": {"purge"}, "entities": {"delete", "counter"}} {
		list := func() string { return runClientCommand(t, server.GRPC, group, "list", "--limit", "0") }
		if lines := strings.Count(list(), "\n"); lines != 1+itemCount {
			t.Errorf("%s list printed %d lines", group, lines)
		}
		deleted := runClientCommand(t, server.GRPC, slices.Concat([]string{group}, deletion, []string{"--all", "--yes"})...)
		if remaining := list(); !strings.HasPrefix(deleted, "Deleted 1,100 ") || remaining != "" {
			t.Errorf("it printed %q, and left:\n%s", deleted, remaining)
		}
	}
}

func TestParkedWorkIsListedAndRetried(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	client := testbed.Dial(t, server.GRPC)
	run, err := perdure.Start(t.Context(), client, echo, "hello", perdure.ID("poison"))
	testbed.Must(t, err)
	for parked := false; !parked; {
		worker := dialTransport(t, server.GRPC)
		var delivered atomic.Bool
		_, err := worker.Subscribe(t.Context(), new(protocol.GetWorkItemsRequest), func(*protocol.WorkItem) {
			delivered.Store(true)
		})
		testbed.Must(t, err)
		testbed.WaitUntil(t, "the work is delivered or parked", func() bool {
			waits, _, err := client.Waits(t.Context(), run.ID())
			testbed.Must(t, err)
			parked = waits[0].Parked
			return parked || delivered.Load()
		})
		worker.Close()
	}

	actual := strings.Fields(runClientCommand(t, server.GRPC, "parked", "list"))
	if !slices.Contains(actual, "poison") || !slices.Contains(actual, "echo") {
		t.Errorf("it listed %q", actual)
	}
	dialWithWorker(t, server.GRPC)
	runClientCommand(t, server.GRPC, "parked", "retry", "--all", "--yes")
	_, err = run.Wait(t.Context())
	testbed.Must(t, err)
	assertExitCode(t, 3, newClientCommand(t, server.GRPC, "parked", "retry", "poison"), "no work is parked")
}

func TestDeeplyNestedPayloadIsNotIndented(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	deep := `["]\"]",` + strings.Repeat("[", 1000) + strings.Repeat("]", 1001)
	runClientCommand(t, server.GRPC, "instances", "start", "echo", deep, "--id", "deep")
	for _, flag := range []string{"--json", "--full"} {
		if shown := runClientCommand(t, server.GRPC, "instances", "show", "deep", flag); !strings.Contains(shown, deep) {
			t.Errorf("%s prints %d bytes for a payload of %d", flag, len(shown), len(deep))
		}
	}
}

func TestInvalidServeFlagExitsWithUsageCode(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{
		{"--retain", "soon"},
		{"--retain", "soon", "--log-format", "json"},
		{"--tls-cert", "alone.pem"},
		{"--grpc", "4001"},
	} {
		assertExitCode(t, 2, newServeCommand(t, t.TempDir(), flags...), flags[0])
	}
}
