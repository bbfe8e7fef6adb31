package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// All output passes through escapeControls, also output to a pipe, which often ends at a terminal.

// escapeControls escapes control characters, bidirectional controls and line separators, which a terminal
// would interpret. It uses JSON's \uXXXX form, so compact JSON keeps its meaning.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

var whitespaceReplacer = strings.NewReplacer("\r\n", "\n", "\t", "    ")

// escapeLines splits text into lines, and applies escapeControls to each.
func escapeLines(text string) []string {
	lines := strings.Split(whitespaceReplacer.Replace(text), "\n")
	for i, line := range lines {
		lines[i] = escapeControls(line)
	}
	return lines
}

func printLines(text string) error {
	_, err := fmt.Println(strings.Join(escapeLines(text), "\n"))
	return err
}

// printNotice writes a line to standard error, so that standard output holds only results.
func printNotice(format string, args ...any) {
	fmt.Fprintln(os.Stderr, escapeControls(fmt.Sprintf(format, args...)))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func encodeJSON(value any) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func printJSON(value any) error {
	text, err := encodeJSON(value)
	if err != nil {
		return err
	}
	return printLines(indentJSON(text))
}

// indentJSON returns text unchanged if it is not JSON or is nested deeper than maxDepth: the size of indented
// JSON is quadratic in its depth.
func indentJSON(text string) string {
	const maxDepth = 40
	for i, depth, inString := 0, 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			depth++
			if depth > maxDepth {
				return text
			}
		}
	}
	var out bytes.Buffer
	if json.Indent(&out, []byte(text), "", "  ") != nil {
		return text
	}
	return out.String()
}

type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON, for scripts."`
}

// printOutput prints value as JSON if --json is set, and otherwise text.
func (f jsonFlag) printOutput(value any, text string) error {
	if f.JSON {
		return printJSON(value)
	}
	return printLines(text)
}

// formatTime returns the local time, or "" for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// formatAge returns a relative time such as "3 minutes ago", or "" for the zero time.
func formatAge(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return humanize.Time(t)
}

func formatDuration(d time.Duration) string {
	if d < time.Minute {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func formatCount(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
