package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) {
	testbed.SetParallelism(4)
	testbed.Main(m)
}

var (
	counters = perdure.NewEntity[int]("Counter")
	add      = perdure.NewOp[int, int](counters, "add")
	counter  = counters.Key("c")
	// echo returns its input, or fails if that is "fail".
	echo        = perdure.NewOrchestration[string, string]("echo")
	makePadding = perdure.NewActivity[int, string]("pad")
	// padEach calls makePadding with each size in turn.
	padEach = perdure.NewOrchestration[[]int, perdure.None]("pads")
)

func newBaseApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(n *int, by int) int {
		*n += by
		return *n
	})
	perdure.HandleOrchestration(app, echo, func(_ *perdure.Context, text string) (string, error) {
		if text == "fail" {
			return "", errors.New("asked to fail")
		}
		return text, nil
	})
	perdure.HandleActivity(app, makePadding, func(_ context.Context, size int) (string, error) {
		return strings.Repeat("x", size), nil
	})
	perdure.HandleOrchestration(app, padEach, func(ctx *perdure.Context, sizes []int) (none perdure.None, err error) {
		for _, size := range sizes {
			if _, err := makePadding.Call(ctx, size); err != nil {
				return none, err
			}
		}
		return none, nil
	})
	return app
}

// dialWithWorker returns a client with a worker for newBaseApp.
func dialWithWorker(t *testing.T, addr string, options ...perdure.ClientOption) *perdure.Client {
	t.Helper()
	client := testbed.Dial(t, addr, options...)
	testbed.StartWorker(t, client, newBaseApp())
	return client
}

func runOrchestration[I, O any](
	t *testing.T, client *perdure.Client, o perdure.Orchestration[I, O], input I, options ...perdure.StartOption,
) error {
	run, err := perdure.Start(t.Context(), client, o, input, options...)
	if err == nil {
		_, err = run.Wait(t.Context())
	}
	return err
}

// forEachProtocol runs test in parallel for the stream and for the Durable Task protocol.
func forEachProtocol(t *testing.T, test func(t *testing.T, transportOption perdure.ClientOption)) {
	t.Parallel()
	// An empty token is a no-op option, which leaves the default transport: the stream.
	options := map[string]perdure.ClientOption{"stream": perdure.Token(""), "durabletask": perdure.StandardProtocol()}
	for name, transportOption := range options {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, transportOption)
		})
	}
}

// dialRawGRPC connects without the SDK.
func dialRawGRPC(t *testing.T, addr string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testbed.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func newCommand(t *testing.T, args ...string) *exec.Cmd {
	return testbed.Command(t, testbed.Build(t, "cmd/perdure"), args...)
}

// newServeCommand prepares a server on free ports, unless the flags name others.
func newServeCommand(t *testing.T, store string, flags ...string) *exec.Cmd {
	args := []string{"serve", "--store", store, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	return newCommand(t, append(args, flags...)...)
}

// assertServeFails asserts that a server with flags exits with a one-line error that contains parts, and creates no store.
func assertServeFails(t *testing.T, flags []string, parts ...string) {
	t.Helper()
	store := filepath.Join(t.TempDir(), "store")
	testbed.AssertFails(t, newServeCommand(t, store, flags...), parts...)
	if _, err := os.Stat(store); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%q created the store's directory", flags)
	}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testbed.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
