package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// The exit codes, which scripts rely on.
const (
	exitError          = 1
	exitUsage          = 2
	exitNotFound       = 3
	exitConflict       = 4
	exitFailed         = 5
	exitTimeout        = 6
	exitDenied         = 7
	exitUnreachable    = 8
	exitPurged         = 9
	exitOutcomeUnknown = 10
	exitInterrupted    = 130
)

// exitCodeError sets the exit code of a command that returns it.
type exitCodeError struct {
	error
	code int
}

func newExitError(code int, format string, args ...any) error {
	return exitCodeError{error: fmt.Errorf(format, args...), code: code}
}

// BadArgument wraps err so that a command that returns it exits with code 2, as for an invalid flag.
func BadArgument(err error) error { return exitCodeError{error: err, code: exitUsage} }

// exitCodesByErrorCode maps the server's errors. Any other code gives exitError.
var exitCodesByErrorCode = map[protocol.Code]int{
	protocol.CodePurged:             exitPurged,
	protocol.CodeInvalidArgument:    exitUsage,
	protocol.CodeNotFound:           exitNotFound,
	protocol.CodeAlreadyExists:      exitConflict,
	protocol.CodeFailedPrecondition: exitConflict,
	protocol.CodeUnauthenticated:    exitDenied,
	protocol.CodePermissionDenied:   exitDenied,
}

func getExitCode(err error) int {
	if coded, ok := errors.AsType[exitCodeError](err); ok {
		return coded.code
	}
	if errors.Is(err, transport.ErrOutcomeUnknown) {
		return exitOutcomeUnknown
	}
	return cmp.Or(exitCodesByErrorCode[protocol.GetCode(err)], exitError)
}

var grpcStatusPattern = regexp.MustCompile(`rpc error: code = \w+ desc = `)

var lineJoiner = strings.NewReplacer(":\n\t", ": ", "\n\t", "; ", "\n", "; ")

// formatError returns the message of err on one line, without gRPC's status prefix.
func formatError(err error) string {
	return lineJoiner.Replace(grpcStatusPattern.ReplaceAllString(err.Error(), ""))
}

// ErrReported makes a command exit with code 1 and no message, because it has already printed or logged its error.
var ErrReported = errors.New("reported")

var hintsByExitCode = map[int]string{
	exitPurged:         "; nothing was started, and a new run needs a new --idempotency-key",
	exitOutcomeUnknown: "; check the run or entity before you repeat the command, which could apply twice",
}

// reportError prints err to standard error, and returns the exit code of the process.
func reportError(err error) int {
	if err == nil {
		return 0
	}
	if !errors.Is(err, ErrReported) {
		printNotice("perdure: %s%s", HidePasswords(formatError(err)), hintsByExitCode[getExitCode(err)])
	}
	return getExitCode(err)
}
