package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perdure-dev/perdure"
)

const transferID = "bank-transfer"

// runScenario opens two accounts, transfers money between them, and prints each step to out.
func runScenario(ctx context.Context, client *perdure.Client, out io.Writer) error {
	// A transfer that an earlier run left unfinished would otherwise complete now and change the new balances.
	err := client.Terminate(ctx, transferID, "the scenario starts over")
	if err != nil && !errors.Is(err, perdure.ErrNotFound) {
		return err
	}
	worker, err := perdure.StartWorker(ctx, client, newApp())
	if err != nil {
		return err
	}
	defer worker.Stop()
	fmt.Fprintln(out, "Worker started successfully")

	fmt.Fprintln(out, "\n--- Initializing accounts ---")
	for name, balance := range map[string]int64{"alice": 1000, "bob": 500} {
		if _, err := perdure.Call(ctx, client, Open, Accounts.Key(name), balance); err != nil {
			return err
		}
	}
	if err := printBalances(ctx, client, out); err != nil {
		return err
	}

	fmt.Fprintln(out, "\n--- Running transfer orchestration ---")
	if err := runAndPrintTransfer(ctx, client, out, Order{From: "alice", To: "bob", Amount: 250}); err != nil {
		return err
	}

	fmt.Fprintln(out, "\n--- Final balances ---")
	if err := printBalances(ctx, client, out); err != nil {
		return err
	}

	fmt.Fprintln(out, "\n--- Cleaning up ---")
	worker.Stop()
	fmt.Fprintln(out, "Worker stopped")
	return nil
}

func printBalances(ctx context.Context, client *perdure.Client, out io.Writer) error {
	for _, name := range []string{"Alice", "Bob"} {
		account, _, err := perdure.Read(ctx, client, Accounts.Key(strings.ToLower(name)))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s balance: %d\n", name, account.Balance)
	}
	return nil
}

func runAndPrintTransfer(ctx context.Context, client *perdure.Client, out io.Writer, order Order) error {
	run, err := perdure.Start(ctx, client, Transfer, order, perdure.ID(transferID), perdure.Replace())
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Transfer orchestration started:", run.ID())
	receipt, err := run.Wait(ctx)
	if err != nil {
		return err
	}

	instance, _, err := client.Instance(ctx, run.ID())
	if err != nil {
		return err
	}
	var progress Progress
	if err := json.Unmarshal(instance.CustomStatus, &progress); err != nil {
		return fmt.Errorf("reading the transfer's status: %w", err)
	}
	fmt.Fprintln(out, "In critical section:", len(progress.Locked) > 0)
	fmt.Fprintln(out, "Locked entities:", strings.Join(progress.Locked, ", "))
	fmt.Fprintln(out, "From account balance:", progress.FromBalance)
	fmt.Fprintln(out, "To account balance:", progress.ToBalance)

	fmt.Fprint(out, "Transfer completed: ")
	return json.NewEncoder(out).Encode(receipt)
}
