package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// fieldList formats labeled values, one per line, and omits empty values.
type fieldList struct {
	// full disables the truncation of long values.
	full  bool
	lines []string
}

func (l *fieldList) addField(label, value string) {
	const maxLines, maxWidth = 20, 300
	if value == "" {
		return
	}
	allLines := escapeLines(strings.TrimRight(value, "\n"))
	lines := slices.Clone(allLines)
	if !l.full {
		lines = lines[:min(len(lines), maxLines)]
		for i, line := range lines {
			lines[i] = truncateText(line, maxWidth)
		}
		if !slices.Equal(lines, allLines) {
			lines = append(lines, "(shortened; --full shows all)")
		}
	}
	for _, line := range lines {
		l.lines = append(l.lines, fmt.Sprintf("%-14s %s", label, line))
		label = ""
	}
}

// addTime omits the zero time.
func (l *fieldList) addTime(label string, t time.Time) {
	if !t.IsZero() {
		l.addField(label, formatTime(t)+" ("+formatAge(t)+")")
	}
}
