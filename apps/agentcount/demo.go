package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"

	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/apps/agentcount/web"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
)

type demoCommand struct {
	Listings      uint `default:"3100" placeholder:"N" help:"How many listings the fake API has (default: ${default})."`
	Agents        uint `default:"180" placeholder:"N" help:"How many agents they can belong to (default: ${default})."`
	CountingFlags `set:"rate=10/250ms"`
	OutputFlags
	Page bool `help:"Serve the web page instead of counting in the terminal."`
	appkit.Web
}

func (c *demoCommand) Run(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "This is a demo. The API is a bundled fake with synthetic listings and injected faults.")
	api := httptest.NewServer(&fakeapi.API{Listings: int(c.Listings), Agents: int(c.Agents), InjectFaults: true})
	defer api.Close()
	source, err := feed.NewListingsSource(api.URL+fakeapi.BasePath, fakeapi.Key)
	if err != nil {
		return err
	}
	store, err := os.MkdirTemp("", "agentcount-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(store)
	configureTerminalLogging()
	service, stop, err := c.startWorker(ctx, appkit.Backend{Store: store}, source)
	if err != nil {
		return err
	}
	defer stop()

	const id = "demo"
	err = service.SendMessage(ctx, counting.Message{ProcessID: id, MessageType: counting.BeginProcess, ObjectNumber: 1})
	if err != nil {
		return err
	}
	if !c.Page {
		return c.waitAndPrintReport(ctx, service, id)
	}
	return c.serveWebUI(ctx, service)
}

func (c *demoCommand) serveWebUI(ctx context.Context, service counting.Service) error {
	webHandler, err := web.NewHandler(service,
		"This is a demo: the listings and agents are synthetic, and come from a fake API.")
	if err != nil {
		return err
	}
	listener, err := c.Listen()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The page is at http://%s/\n", listener.Addr())
	return c.Serve(ctx, listener, webHandler)
}
