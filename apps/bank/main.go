// Command bank moves money between two durable accounts in one transaction.
// It needs nothing else running; with --endpoint it uses a server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
)

func main() {
	endpoint := flag.String("endpoint", os.Getenv("PERDURE_ENDPOINT"),
		"the `host:port` of a server (PERDURE_ENDPOINT); its token goes in PERDURE_TOKEN")
	store := flag.String("store", os.Getenv("PERDURE_STORE"),
		"without an endpoint, the `directory` of the embedded engine (PERDURE_STORE); by default a temporary one")
	workerOnly := flag.Bool("worker",
		false, "with an endpoint, only run the bank's code for other clients, until Ctrl-C")
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch {
	case *workerOnly && *endpoint == "":
		err = errors.New("--worker needs --endpoint")
	case *workerOnly:
		err = runOnServer(ctx, *endpoint, os.Stdout, runWorker)
	case *endpoint != "":
		err = runOnServer(ctx, *endpoint, os.Stdout, runScenario)
	default:
		err = runEmbedded(ctx, *store, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bank:", err)
		os.Exit(1)
	}
}

func runOnServer(
	ctx context.Context,
	endpoint string,
	out io.Writer,
	run func(context.Context, *perdure.Client, io.Writer) error,
) error {
	client, err := perdure.Dial(ctx, endpoint, perdure.Token(os.Getenv("PERDURE_TOKEN")))
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprintln(out, "Connected to endpoint:", endpoint)
	return run(ctx, client, out)
}

func runWorker(ctx context.Context, client *perdure.Client, out io.Writer) error {
	worker, err := perdure.StartWorker(ctx, client, newApp())
	if err != nil {
		return err
	}
	defer worker.Stop()
	fmt.Fprintln(out, "Working for the orchestration transfer and the entity BankAccount. Ctrl-C stops it.")
	<-ctx.Done()
	return nil
}

func runEmbedded(ctx context.Context, store string, out io.Writer) (err error) {
	if store == "" {
		if store, err = os.MkdirTemp("", "perdure-bank-"); err != nil {
			return err
		}
		defer os.RemoveAll(store)
	}
	eng, err := engine.Open(store)
	if err != nil {
		return err
	}
	defer eng.Close()
	client, err := perdure.Embed(eng)
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprintln(out, "Running an embedded engine")
	return runScenario(ctx, client, out)
}
