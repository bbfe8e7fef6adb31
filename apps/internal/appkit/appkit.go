// Package appkit provides what the apps share: command line parsing, an engine connection, and an HTTP server that
// authenticates with a function key. Like the apps, it uses only Perdure's public packages.
package appkit

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// Main parses the command line into commands, a kong grammar, and runs the selected command. Its Run method may take a
// context.Context, which is cancelled on SIGINT or SIGTERM. A flag such as --http defaults to the environment variable
// NAME_HTTP, unless it has an env tag. On an error, Main prints one line and exits with status 1.
func Main(name, description string, commands any, options ...kong.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal terminates the process immediately
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	prefix := strings.ToUpper(name)
	// Docker Compose passes an unset variable as an empty one, which would override the flag's default.
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		if value == "" && (strings.HasPrefix(key, "PERDURE_") || strings.HasPrefix(key, prefix+"_")) {
			_ = os.Unsetenv(key) // fails only for a malformed name
		}
	}
	options = append(options, kong.Name(name), kong.Description(description), kong.DefaultEnvars(prefix),
		kong.BindTo(ctx, (*context.Context)(nil)))
	parsed := kong.Parse(commands, options...)
	preferStoreFlag(parsed)
	if err := parsed.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}
