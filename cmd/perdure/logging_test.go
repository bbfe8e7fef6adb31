package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestJSONLogOmitsPayloadsAndTokens(t *testing.T) {
	t.Parallel()
	const secret = "s3cret"
	server := testbed.Start(t, newServeCommand(t, t.TempDir(), "--log-format", "json", "--log-level", "debug",
		"--token", secret, "--max-payload", "1KiB"))
	addr := server.WaitForOutput(`"msg":"serving".*"grpc":"([^"]+)"`)[0]
	if _, err := perdure.Dial(t.Context(), addr, perdure.Token("wrong-"+secret)); err == nil {
		t.Error("a wrong token was accepted")
	}
	texts := perdure.NewEntity[string]("Text")
	growState := perdure.NewOp[string, perdure.None](texts, "grow")
	app := newBaseApp()
	perdure.HandleOp(app, growState, func(state *string, text string) { *state = strings.Repeat(text, 1000) })
	client := testbed.Dial(t, addr, perdure.Token(secret))
	testbed.StartWorker(t, client, app)
	testbed.Must(t, runOrchestration(t, client, echo, secret))
	testbed.Must(t, perdure.Signal(t.Context(), client, growState, texts.Key("t"), secret))

	// The worker rejects the oversized state itself. Skipping a signal makes the server log a warning.
	runClientCommand(t, addr, "entities", "signal", "unhandled", "u", "write", `"`+secret+`"`, "--token", secret)
	runClientCommand(t, addr, "entities", "skip", "unhandled", "u", "--token", secret)
	server.WaitForOutput(`"level":"WARN".*write.*"id":"@unhandled@u"`)
	server.Stop()

	for line := range strings.Lines(server.GetOutput()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, secret) {
			t.Errorf("the log has %s", line)
		}
	}
}

func TestStartupErrorIsLoggedAsJSON(t *testing.T) {
	t.Parallel()
	assertServeFails(t, []string{"--log-format", "json", "--grpc", "127.0.0.1:" + reservePort(t)}, `"level":"ERROR"`, "in use")
	assertServeFails(t, []string{"--log-format", "xml"}, "--log-format")
	assertServeFails(t, []string{"--log-level", "loud"}, "--log-level")
}

func TestLogLevelFiltersRecords(t *testing.T) {
	t.Parallel()
	first := testbed.StartServer(t)
	client := testbed.Dial(t, first.GRPC)
	first.Stop()

	quiet := testbed.Start(t, newServeCommand(t, first.Store, "--grpc", first.GRPC, "--log-level", "warn"))
	testbed.Must(t, perdure.Signal(t.Context(), client, add, counter, 1))
	if quiet.Stop(); quiet.GetOutput() != "" {
		t.Errorf("it logged %s", quiet.GetOutput())
	}
}
