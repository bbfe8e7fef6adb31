package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func newServeCommand(t *testing.T, directory string, flags ...string) *exec.Cmd {
	cmd := testbed.Command(
		t,
		testbed.Build(t, "apps/neo"),
		append([]string{"serve", "--http", "127.0.0.1:0"}, flags...)...)
	cmd.Dir = directory
	return cmd
}

func startProcess(t *testing.T, cmd *exec.Cmd) (*testbed.Process, apiClient) {
	process := testbed.Start(t, cmd)
	return process, apiClient{t: t, addr: process.WaitForOutput(`msg=serving http=(\S+)\n`)[0]}
}

func TestCountAndPendingApprovalSurviveKill(t *testing.T) {
	directory := t.TempDir()
	neo, client := startProcess(t, newServeCommand(t, directory))
	client.assertResponse("POST /api/start", encodeJSON(dangerousEvent), "202")
	client.waitForStatus(dangerousEvent, "waiting for approval")
	client.assertResponse("POST /api/start", encodeJSON(notableEvent), "202")
	neo.Kill()

	neo, client = startProcess(t, newServeCommand(t, directory))
	client.assertResponse("POST /api/start", encodeJSON(dangerousEvent), "202")
	client.assertResponse("POST /api/approval/"+dangerousEvent.ID, "true", "202")
	neo.WaitForOutput("notification: .* id=" + dangerousEvent.ID)
	client.waitForStatus(notableEvent, "completed")
	client.waitForCount(2)
	neo.Stop()
	_, err := os.Stat(filepath.Join(directory, "neo-blobs/neo/processed/20300423/8", dangerousEvent.ID+".json"))
	testbed.Must(t, err)
}

func TestReplicasShareCounter(t *testing.T) {
	server := testbed.StartServer(t)
	_, withoutAuth := startProcess(t, newServeCommand(t, t.TempDir(), "--endpoint", server.GRPC))
	withKey := newServeCommand(t, t.TempDir())
	withKey.Env = append(withKey.Env, "PERDURE_ENDPOINT="+server.GRPC, "NEO_FUNCTION_KEY=sesame", "NEO_BLOBS=")
	_, withAuth := startProcess(t, withKey)

	withAuth.assertResponse("GET /healthz", "", "200")
	withAuth.assertResponse("POST /api/start", encodeJSON(dangerousEvent), "401")
	withAuth.assertResponse("POST /api/start?code=sesame", encodeJSON(harmlessEvent), "202")
	withoutAuth.assertResponse("POST /api/start", encodeJSON(notableEvent), "202")
	withoutAuth.waitForCount(2)
}

func TestStoreFlagOverridesEndpointVariable(t *testing.T) {
	directory := t.TempDir()
	cmd := newServeCommand(t, directory, "--store", "mine")
	cmd.Env = append(cmd.Env, "PERDURE_ENDPOINT="+testbed.StartServer(t).GRPC)
	startProcess(t, cmd)
	_, err := os.Stat(filepath.Join(directory, "mine"))
	testbed.Must(t, err)
}

func TestServeRejectsInvalidFlags(t *testing.T) {
	for flag, reason := range map[string]string{
		"--http=:0":          "needs --function-key",
		"--http=7071":        "host:port",
		"--webhook=hooks":    "--webhook must be",
		"--estimate-key=k":   "needs --estimate-api",
		"--queue=kafka://x":  "no queue driver",
		"--blobs=ftp://here": "--blobs",
	} {
		testbed.AssertFails(t, newServeCommand(t, t.TempDir(), flag), reason)
	}
}
