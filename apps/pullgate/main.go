// Command pullgate is a reverse proxy for an AS4 gateway, which answers polls of empty channels from a cache.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run the gate in front of an AS4 gateway."`
	Demo  demoCommand  `cmd:"" help:"Show the gate in front of a small fake gateway."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal terminates the process immediately

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	parsed := kong.Parse(new(commands),
		kong.Name("pullgate"),
		kong.Description("Answers AS4 polls of empty channels, so that the gateway does not have to."),
		kong.DefaultEnvars("PULLGATE"),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err := parsed.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "pullgate:", err)
		os.Exit(1)
	}
}
