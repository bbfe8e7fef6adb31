package main

import (
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func getHTTPStatus(client *http.Client, url string) (int, error) {
	response, err := client.Get(url)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func assertHealthy(t *testing.T, client *http.Client, base string) {
	t.Helper()
	if code, err := getHTTPStatus(client, base+"/healthz"); code != http.StatusOK {
		t.Errorf("%s/healthz returned %d, %v", base, code, err)
	}
}

// listFileSizes returns the size of each file in a directory, by name.
func listFileSizes(t *testing.T, directory string) map[string]int64 {
	t.Helper()
	entries, err := os.ReadDir(directory)
	testbed.Must(t, err)
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // a running server renames files
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes
}

// reservePort returns a loopback port that stays bound until the test ends.
func reservePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return getPort(listener.Addr().String())
}

func getPort(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

func TestVersionAndHelp(t *testing.T) {
	t.Parallel()
	if actual := testbed.Output(t, newCommand(t, "--version")); !regexp.MustCompile(`^perdure \S+\n$`).MatchString(actual) {
		t.Errorf("--version printed %q", actual)
	}
	if actual := testbed.Output(t, newCommand(t)); !strings.Contains(actual, "serve") {
		t.Errorf("without arguments it printed %q, expected the commands", actual)
	}
}

func TestHealthChecksNeedNoToken(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--token", "secret")
	assertHealthy(t, http.DefaultClient, "http://"+server.HTTP)

	health := healthpb.NewHealthClient(dialRawGRPC(t, server.GRPC))
	for service, known := range map[string]bool{"": true, "TaskHubSidecarService": true, "perdure.Link": true, "other": false} {
		reply, err := health.Check(t.Context(), &healthpb.HealthCheckRequest{Service: service})
		if (reply.GetStatus() == healthpb.HealthCheckResponse_SERVING) != known {
			t.Errorf("the service %q returned %v, %v", service, reply, err)
		}
	}
}

func TestLocalhostIsServedOnEveryLoopbackAddress(t *testing.T) {
	t.Parallel()
	hosts := []string{"127.0.0.1"}
	if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
		hosts = append(hosts, "::1")
		testbed.Must(t, probe.Close())
	}
	t.Log("this machine has", hosts)

	server := testbed.StartServer(t, "--grpc", "localhost:0", "--http", "localhost:0")
	for _, host := range hosts {
		client := testbed.Dial(t, net.JoinHostPort(host, getPort(server.GRPC)))
		testbed.Must(t, perdure.Signal(t.Context(), client, add, counter, 1))
		assertHealthy(t, http.DefaultClient, "http://"+net.JoinHostPort(host, getPort(server.HTTP)))
	}
}

func TestSecondServerOnDirectoryIsRejected(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	before := listFileSizes(t, server.Store)
	testbed.AssertFails(t, newServeCommand(t, server.Store), server.Store, "in use")
	if after := listFileSizes(t, server.Store); !maps.Equal(before, after) {
		t.Errorf("the directory changed from %v to %v", before, after)
	}
	testbed.Must(t, runOrchestration(t, dialWithWorker(t, server.GRPC), echo, "hello"))
}

func TestPortInUseIsRejected(t *testing.T) {
	t.Parallel()
	port := reservePort(t)
	for _, flag := range []string{"--grpc", "--http"} {
		assertServeFails(t, []string{flag, "localhost:" + port}, flag, port, "in use")
	}
}

func TestInvalidStoreIsRejectedAndUnmodified(t *testing.T) {
	t.Parallel()
	notes := writeFile(t, "notes.txt", "mine")
	testbed.AssertFails(t, newServeCommand(t, notes), notes, "not a directory")

	for cause, file := range map[string]string{
		"not a Perdure store": notes,
		"format version 999":  writeFile(t, "PERDURE", "Perdure store, format 999\n"),
	} {
		directory := filepath.Dir(file)
		before := listFileSizes(t, directory)
		testbed.AssertFails(t, newServeCommand(t, directory), directory, cause)
		if after := listFileSizes(t, directory); !maps.Equal(before, after) {
			t.Errorf("the directory changed from %v to %v", before, after)
		}
	}
}
