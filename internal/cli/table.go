package cli

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// tableBatchRows is the number of rows that a table buffers before it prints them, which bounds its memory.
const tableBatchRows = 500

// table aligns columns by their width on a terminal.
type table struct {
	header []string
	rows   [][]string
	widths []int
}

func newTable(header ...string) *table {
	t := &table{header: header, widths: make([]int, len(header))}
	_ = t.addRow(header...) // the first row is only buffered, which cannot fail
	return t
}

func (t *table) addRow(cells ...string) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = escapeControls(cell)
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(row[i]))
	}
	t.rows = append(t.rows, row)
	if len(t.rows) < tableBatchRows {
		return nil
	}
	return t.flush()
}

// flush prints the buffered rows. It truncates only the last column to the terminal width, so that ids stay complete.
func (t *table) flush() error {
	columns, _, sizeErr := term.GetSize(int(os.Stdout.Fd()))
	useColor := isColorEnabled()
	out := bufio.NewWriter(os.Stdout)
	for _, row := range t.rows {
		var line strings.Builder
		usedWidth := 0
		last := len(row) - 1
		for i, cell := range row[:last] {
			padding := strings.Repeat(" ", t.widths[i]+2-uniseg.StringWidth(cell))
			if useColor && t.header[i] == "STATUS" {
				cell = colorizeStatus(cell)
			}
			line.WriteString(cell + padding)
			usedWidth += t.widths[i] + 2
		}
		if sizeErr == nil {
			row[last] = truncateText(row[last], max(columns-usedWidth, 10))
		}
		fmt.Fprintln(out, strings.TrimRight(line.String()+row[last], " "))
	}
	t.rows = t.rows[:0]
	return out.Flush()
}

// truncateText limits text to width terminal columns, including the ellipsis.
func truncateText(text string, width int) string {
	for usedWidth, graphemes := 0, uniseg.NewGraphemes(text); graphemes.Next(); {
		from, to := graphemes.Positions()
		usedWidth += max(graphemes.Width(), 1)
		if usedWidth > width || (usedWidth == width && to < len(text)) {
			return text[:from] + "…"
		}
	}
	return text
}

// isColorEnabled is false on Windows, whose older consoles print ANSI escape codes literally.
func isColorEnabled() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" &&
		runtime.GOOS != "windows"
}

// statusColors holds ANSI foreground color codes.
var statusColors = map[string]int{
	"failed":     31,
	"stalled":    31,
	"completed":  32,
	"suspended":  33,
	"terminated": 35,
	"running":    36,
}

func colorizeStatus(status string) string {
	color := statusColors[status]
	if color == 0 {
		return status
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, status)
}
