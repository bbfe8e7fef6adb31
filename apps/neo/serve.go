package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/azurequeue"
	"github.com/perdure-dev/perdure/trigger/pubsubqueue"
)

// maxActivities bounds the open files, and the connections to the estimate API.
const maxActivities = 256

type serveCommand struct {
	appkit.Backend
	appkit.Web

	Blobs       string `default:"neo-blobs" placeholder:"DIR|URL" help:"Where events are stored: a directory, or azblob://CONTAINER (default: ${default})."`
	Queue       string `placeholder:"URL" help:"Also consume events from azqueue://NAME, azuresb://TOPIC?subscription=NAME, azuresb://QUEUE or rabbit://QUEUE."`
	EstimateAPI string `name:"estimate-api" placeholder:"URL" help:"The base URL of an estimate API. Without one, estimates are computed locally."`
	EstimateKey string `placeholder:"KEY" help:"The estimate API's subscription key."`
	Webhook     string `placeholder:"URL" help:"Where to POST notifications. Without one, they are logged."`
}

// Run serves until ctx is cancelled.
func (c *serveCommand) Run(ctx context.Context) error {
	listener, err := c.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	return c.serve(ctx, listener)
}

func (c *serveCommand) serve(ctx context.Context, listener net.Listener) error {
	estimates, err := c.newEstimator()
	if err != nil {
		return err
	}
	notify := logNotification
	if c.Webhook != "" {
		target, err := parseURL("--webhook", c.Webhook)
		if err != nil {
			return err
		}
		notify = webhook{url: target}.sendNotification
	}
	bucket, err := openBucket(ctx, c.Blobs)
	if err != nil {
		return fmt.Errorf("--blobs: %w", err)
	}
	defer bucket.Close()
	var queue trigger.Queue
	if c.Queue != "" {
		if queue, err = openQueue(c.Queue, bucket); err != nil {
			return fmt.Errorf("--queue: %w", err)
		}
		defer queue.Close()
	}

	client, stop, err := c.StartWorker(ctx, newApp(estimates, bucket, notify), perdure.MaxActivities(maxActivities))
	if err != nil {
		return err
	}
	defer stop()
	handler, err := newRouter(client, queue)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.Serve(ctx, listener, handler) })
	if queue != nil {
		group.Go(func() error { return trigger.Consume(ctx, "queue", queue, newStartHandler(client)) })
	}
	return group.Wait()
}

func (c *serveCommand) newEstimator() (estimator, error) {
	if c.EstimateAPI == "" {
		if c.EstimateKey != "" {
			return nil, errors.New("--estimate-key needs --estimate-api")
		}
		return localEstimator{}, nil
	}
	base, err := parseURL("--estimate-api", c.EstimateAPI)
	return remoteEstimator{baseURL: base, key: c.EstimateKey}, err
}

func openQueue(url string, deadLetters *blob.Bucket) (trigger.Queue, error) {
	name, isAzureQueue := strings.CutPrefix(url, "azqueue://")
	if !isAzureQueue {
		return pubsubqueue.Open(url, deadLetters)
	}
	connectionString := os.Getenv("AzureWebJobsStorage")
	if connectionString == "" {
		return nil, errors.New("azqueue:// needs a connection string in AzureWebJobsStorage")
	}
	return azurequeue.Open(connectionString, name)
}
