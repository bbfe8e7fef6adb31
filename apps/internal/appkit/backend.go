package appkit

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
)

// Backend holds the flags that select a server or an embedded engine. Embed it in a command.
type Backend struct {
	Endpoint string `env:"PERDURE_ENDPOINT" placeholder:"HOST:PORT" help:"A Perdure server. Its token goes in PERDURE_TOKEN."`
	Store    string `env:"PERDURE_STORE" default:"perdure-data" placeholder:"DIR|URL" help:"Without an endpoint, the directory or postgres:// URL of the embedded engine (default: ${default})."`
}

// preferStoreFlag makes an explicit --store take precedence over PERDURE_ENDPOINT, which may be set for another
// program.
func preferStoreFlag(parsed *kong.Context) {
	isOnCommandLine := func(name string) bool {
		return slices.ContainsFunc(parsed.Path,
			func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == name && !p.Resolved })
	}
	for _, flag := range parsed.Flags() {
		if flag.Name == "endpoint" && isOnCommandLine("store") && !isOnCommandLine("endpoint") {
			flag.Target.SetZero()
		}
	}
}

// Connect dials Endpoint or, if it is empty, embeds an engine on Store. The caller must call disconnect.
func (b Backend) Connect(ctx context.Context) (client *perdure.Client, disconnect func(), err error) {
	if b.Endpoint != "" {
		if client, err = perdure.Dial(ctx, b.Endpoint, perdure.Token(os.Getenv("PERDURE_TOKEN"))); err != nil {
			return nil, nil, err
		}
		return client, func() { _ = client.Close() }, nil
	}
	eng, err := engine.Open(b.Store)
	if err != nil {
		// A server in the same working directory has the same default store.
		return nil, nil, fmt.Errorf("%w (--store names another store, and --endpoint a server)", err)
	}
	closeEngine := func() {
		if err := eng.Close(); err != nil {
			slog.Error("closing the store", "error", err)
		}
	}
	if client, err = perdure.Embed(eng); err != nil {
		closeEngine()
		return nil, nil, err
	}
	return client, func() { _ = client.Close(); closeEngine() }, nil
}

// StartWorker calls [Backend.Connect] and starts a worker for app. stop drains the worker and disconnects.
func (b Backend) StartWorker(
	ctx context.Context,
	app *perdure.App,
	options ...perdure.WorkerOption,
) (client *perdure.Client, stop func(), err error) {
	client, disconnect, err := b.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	worker, err := perdure.StartWorker(ctx, client, app, options...)
	if err != nil {
		disconnect()
		return nil, nil, err
	}
	return client, func() { worker.Stop(); disconnect() }, nil
}
