// Package cli holds the commands that operate a server, and those that back up and restore its store.
package cli

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Commands holds the commands of this package, for embedding in a kong grammar.
type Commands struct {
	Instances     instancesCommand     `cmd:"" help:"Start, inspect and manage runs of orchestrations."`
	Entities      entitiesCommand      `cmd:"" help:"Read, call, repair and delete entities."`
	Parked        parkedCommand        `cmd:"" help:"List and retry work that repeatedly crashed its worker."`
	FailedSignals failedSignalsCommand `cmd:"" help:"List, retry and discard signals that failed."`
	Backup        backupCommand        `cmd:"" help:"Copy a live server's store to a file."`
	Restore       restoreCommand       `cmd:"" help:"Create a store from a backup."`
	Completion    completionCommand    `cmd:"" help:"Print the tab completion script for a shell."`
}

// Run parses os.Args with parser, runs the selected command, and returns the exit code of the process.
func Run(ctx context.Context, parser *kong.Kong) int {
	handleCompletion(ctx, parser)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// kong would replace invalid UTF-8 with U+FFFD.
	if i := slices.IndexFunc(os.Args[1:], func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return reportError(newExitError(exitUsage, "argument %d is not valid UTF-8", i+1))
	}
	parsed, err := parser.Parse(expandArgs(parser.Model, os.Args[1:]))
	if err != nil {
		return reportError(newUsageError(err))
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	err = parsed.Run(cancel)
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || protocol.GetCode(err) == protocol.CodeCanceled) {
		if err = context.Cause(ctx); getExitCode(err) == exitError {
			err = newExitError(exitInterrupted, "interrupted")
		}
	}
	return reportError(err)
}

// expandArgs adds --help if args name no command or only a command group, and maps --version to version.
func expandArgs(app *kong.Application, args []string) []string {
	if len(args) == 0 {
		return []string{"--help"}
	}
	// A global --version flag would shadow the --version flag of instances start.
	if len(args) == 1 && args[0] == "--version" {
		return []string{"version"}
	}
	for _, group := range app.Children {
		if len(args) == 1 && args[0] == group.Name && len(group.Children) > 0 {
			return append(args, "--help")
		}
	}
	return args
}

var negativeNumberPattern = regexp.MustCompile(`^unknown flag -\d`)

func newUsageError(err error) error {
	if negativeNumberPattern.MatchString(err.Error()) {
		return newExitError(exitUsage, "a negative number is parsed as a flag, so put it last, after --")
	}
	return newExitError(exitUsage, "%w", err)
}

// formatExamples formats command lines for a Help method. kong does not rewrap indented lines.
func formatExamples(lines ...string) string {
	return "Examples:\n\n\tperdure " + strings.Join(lines, "\n\tperdure ")
}
