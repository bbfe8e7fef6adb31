package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/perdure-dev/perdure/internal/protocol"
)

var templateFuncs = template.FuncMap{
	"toTime":             protocol.ToTime,
	"formatTimestamp":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") },
	"formatRelativeTime": formatRelativeTime,
	"formatRunDuration":  formatRunDuration,
	"formatStatus":       protocol.OrchestrationStatus.DisplayName,
	"formatCount":        formatCount,
	"truncateText":       truncateText,
	"newExcerpt":         newExcerpt,
	"listCauses":         listCauses,
	"capitalize":         capitalize,
}

// formatDuration rounds d to about three significant digits. A negative d gives "0".
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	formatTwoUnits := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		rounded := d.Round(small)
		if rounded%large == 0 {
			return fmt.Sprintf("%d %s", rounded/large, largeUnit)
		}
		return fmt.Sprintf("%d %s %d %s", rounded/large, largeUnit, rounded%large/small, smallUnit)
	}
	switch d = max(d, 0); {
	case d == 0:
		return "0"
	case d.Round(time.Microsecond) < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Round(time.Microsecond).Microseconds())
	case d < 10*time.Millisecond:
		return humanize.Ftoa(d.Round(100*time.Microsecond).Seconds()*1000) + " ms"
	case d.Round(time.Millisecond) < time.Second:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	case d < time.Minute:
		return humanize.Ftoa(d.Round(100*time.Millisecond).Seconds()) + " s"
	case d < time.Hour:
		return formatTwoUnits(time.Minute, "min", time.Second, "s")
	case d < day:
		return formatTwoUnits(time.Hour, "h", time.Minute, "min")
	default:
		return formatTwoUnits(day, "d", time.Hour, "h")
	}
}

func formatRelativeTime(t time.Time) string {
	switch ago := time.Since(t).Round(time.Second); {
	case ago == 0:
		return "just now"
	case ago < 0:
		return "in " + formatDuration(-ago)
	case ago < time.Minute:
		return formatDuration(ago) + " ago"
	default:
		return formatDuration(ago.Truncate(time.Minute)) + " ago"
	}
}

// formatRunDuration returns the duration of a finished run, or the age of a live one.
func formatRunDuration(run *protocol.OrchestrationState) string {
	end := time.Now()
	if run.CompletedTimestamp != nil {
		end = run.CompletedTimestamp.AsTime()
	}
	return formatDuration(end.Sub(run.CreatedTimestamp.AsTime()))
}

func formatCount(n int) string { return humanize.Comma(int64(n)) }

// truncateText limits text to limit bytes plus an ellipsis, without splitting a character.
func truncateText(limit int, text string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// excerpt is the part of a payload that a page displays.
type excerpt struct {
	Title, Text, Size string
	IsTruncated       bool
	// Link is the URL of the complete, unmodified payload.
	Link string
}

// newExcerpt returns nil if payload is nil. It indents JSON without decoding it, so that large integers stay exact.
func newExcerpt(title string, limit int, payload protocol.Payload, link string) *excerpt {
	if payload == nil {
		return nil
	}
	text := payload.Value
	result := &excerpt{Title: title, Size: humanize.IBytes(uint64(len(text))), Link: link}
	// The size of indented JSON is quadratic in its depth, which the count of brackets bounds.
	const maxBrackets = 500
	canIndent := len(text) <= limit && strings.Count(text, "[")+strings.Count(text, "{") <= maxBrackets
	var indented bytes.Buffer
	if canIndent && json.Indent(&indented, []byte(text), "", "  ") == nil && indented.Len() <= 2*limit {
		result.Text = indented.String()
	} else {
		result.Text = truncateText(limit, text)
		result.IsTruncated = len(text) > limit
	}
	return result
}

// listCauses returns failure followed by its inner failures, up to maxCauses in total.
func listCauses(failure *protocol.TaskFailureDetails) (chain []*protocol.TaskFailureDetails) {
	const maxCauses = 5
	for ; failure != nil && len(chain) < maxCauses; failure = failure.InnerFailure {
		chain = append(chain, failure)
	}
	return chain
}

// capitalize converts the first letter of text to upper case.
func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
