package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

// unknownTotal makes a progress bar a spinner.
const unknownTotal = -1

// showProgress renders a progress bar if standard error is a terminal, until clearBar is called. label is
// not escaped, so it must not contain user input.
func showProgress(
	label string,
	total int64,
	options ...progressbar.Option,
) (bar *progressbar.ProgressBar, clearBar func()) {
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return progressbar.NewOptions64(
			unknownTotal,
			progressbar.OptionSetVisibility(false),
			progressbar.OptionSetSpinnerChangeInterval(0),
		), func() {}
	}
	bar = progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSpinnerType(14),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)...)
	return bar, func() { _ = bar.Finish() } // fails only if rendering fails
}

func showBytes(label string, total int64) (*progressbar.ProgressBar, func()) {
	return showProgress(
		label,
		total,
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(total > 0),
	)
}

// waitWithSpinner runs a wait that the user requested. Only --timeout bounds it, not responseTimeout.
func waitWithSpinner[T any](s *session, label string, wait func() (T, error)) (T, error) {
	s.stopResponseTimer()
	_, clearBar := showProgress(label, unknownTotal)
	defer clearBar()
	return wait()
}

// promptConfirmation reads the answer only from a terminal, so that piped data cannot confirm an action.
func promptConfirmation(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) {
		return newExitError(
			exitUsage,
			"%s There is no terminal to ask on, so nothing was changed; pass --yes to confirm",
			question,
		)
	}
	fmt.Fprint(os.Stderr, escapeControls(question), " [y/N] ")
	answer, err := runInterruptibly(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err == nil && (answer == "y" || answer == "yes") {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return newExitError(exitError, "nothing was changed")
}
