package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure/apps/agentcount/web"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/azurequeue"
)

const queueName = "management"

type serveCommand struct {
	SourceFlags
	appkit.Backend
	appkit.Web
	CountingFlags
}

func (c *serveCommand) Run(ctx context.Context) error {
	source, values, err := c.openSource()
	if err != nil {
		return err
	}
	listener, err := c.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	service, stop, err := c.startWorker(ctx, c.Backend, source)
	if err != nil {
		return err
	}
	defer stop()
	webHandler, err := web.NewHandler(service, "", trigger.Settings(values.getValue))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", webHandler)

	group, ctx := errgroup.WithContext(ctx)
	if connection := values.getValue("AzureWebJobsStorage"); connection == "" {
		slog.Info("queue trigger disabled: AzureWebJobsStorage is not set")
	} else {
		queue, err := azurequeue.Open(connection, queueName)
		if err != nil {
			return fmt.Errorf("AzureWebJobsStorage: %w", err)
		}
		defer queue.Close()
		mux.Handle("/api/dead-letters", trigger.DeadLettersHTTP(queue, service.NewHandler()))
		// Parallel(1) keeps queue order, so that SaveDetails is not handled before an earlier BeginProcess.
		group.Go(func() error {
			return trigger.Consume(ctx, queueName, queue, service.NewHandler(), trigger.Parallel(1),
				trigger.Settings(values.getValue))
		})
	}
	group.Go(func() error { return c.Serve(ctx, listener, mux) })
	return group.Wait()
}
