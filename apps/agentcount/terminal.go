package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

func isTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// configureTerminalLogging makes each log line clear the progress bar, which is then redrawn below it.
func configureTerminalLogging() {
	if isTerminal() {
		slog.SetDefault(slog.New(slog.NewTextHandler(lineClearingWriter{}, nil)))
	}
}

type lineClearingWriter struct{}

func (lineClearingWriter) Write(line []byte) (int, error) {
	_, err := fmt.Fprintf(os.Stderr, "\r\x1b[K%s", line)
	return len(line), err
}

// showProgress displays progress until the process id ends. If stderr is not a terminal, it prints a line every 10%.
func showProgress(ctx context.Context, service counting.Service, id string) error {
	bar := progressbar.NewOptions(100, progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(isTerminal()), progressbar.OptionSetWidth(30),
		progressbar.OptionSetPredictTime(false))
	defer func() { _ = bar.Clear() }()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for percent, tenths := 0, 0; ; <-ticker.C {
		p, err := service.GetProgress(ctx, id)
		if err != nil || p.Status != counting.Running {
			return cmp.Or(err, ctx.Err())
		}
		counted := p.NormalProgress + p.GardenProgress
		total := p.NumberOfNormalObjects + p.NumberOfGardenObjects
		text := fmt.Sprintf("%d listings so far", counted)
		if p.NormalProgress > 0 && counted < total { // false for an unknown total or a second pass
			percent, text = 100*counted/total, fmt.Sprintf("%d of %d listings", counted, total)
		}
		_ = bar.Set(percent) // a rendering error is not fatal
		bar.Describe(text)
		if !isTerminal() && percent/10 > tenths {
			tenths = percent / 10
			fmt.Fprintf(os.Stderr, "%d%%: %s\n", percent, text)
		}
	}
}

func printRankings(out io.Writer, report counting.Report, top int) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	printRanking := func(title string, search feed.Search, listings int) {
		fmt.Fprintf(table, "%s (listings: %d)\n", title, listings)
		for i, agent := range report.GetTopAgents(search, top) {
			label := sanitizeForTerminal(cmp.Or(agent.Name, agent.ID, "(none)"))
			if agent.Name != "" && agent.ID != "" { // names are not unique
				label += "\t#" + sanitizeForTerminal(agent.ID)
			}
			fmt.Fprintf(table, "%3d\t%6d\t%s\n", i+1, agent.GetCount(search), label)
		}
	}
	printRanking("Top agents overall", feed.Normal, report.Progress.NormalProgress)
	if report.Progress.Plan.HasGarden {
		fmt.Fprintln(table)
		printRanking("Top agents with a garden", feed.Garden, report.Progress.GardenProgress)
	}
	if report.Progress.Plan.SkipSold {
		fmt.Fprintln(table, "\nSold listings are left out of the agents' counts.")
	}
	return table.Flush()
}

// sanitizeForTerminal replaces control and bidirectional formatting characters, to prevent escape sequence injection.
func sanitizeForTerminal(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
