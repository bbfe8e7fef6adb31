// Command perdure is the Perdure server, and the command line that operates it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/perdure-dev/perdure/internal/cli"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run the server."`
	cli.Commands
	Version versionCommand `cmd:"" help:"Print the version."`
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("perdure", getVersion())
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	unsetEmptyEnvVars()
	os.Exit(cli.Run(ctx, kong.Must(new(commands),
		kong.Name("perdure"),
		kong.Description("Durable entities and orchestrations that you host yourself."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.PostBuild(restrictEnvVarsToServe),
		kong.DefaultEnvars("PERDURE"),
	)))
}

// restrictEnvVarsToServe disables the derived PERDURE_* variables for every command but serve, leaving those that a
// flag declares with an env tag. A stray PERDURE_YES or PERDURE_ALL must not delete anything.
func restrictEnvVarsToServe(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		if command, ok := node.(*kong.Node); ok && command.Name == "serve" {
			return nil
		}
		if flag, ok := node.(*kong.Flag); ok && len(flag.Envs) == 0 && flag.Name != "help" {
			flag.Envs = []string{"-"}
		}
		return next(nil)
	})
}

// unsetEmptyEnvVars unsets empty PERDURE_* variables so that the flags' defaults apply.
// Docker Compose passes an unset variable to the container as an empty one.
func unsetEmptyEnvVars() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "PERDURE_") {
			_ = os.Unsetenv(name) // fails only for a malformed name
		}
	}
}

// release is the version that the linker sets in release archives and container images.
var release string

// getVersion returns release or else the module version, which Go derives from the tag or commit. go run sets neither.
func getVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
