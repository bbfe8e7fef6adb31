// Command ratios draws docs/ratios.svg and writes the README's headline figures,
// both from the first table of docs/performance.md. In the project's root:
//
//	go run ./scripts/ratios
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"strings"
)

const (
	headlineStart = "<!-- go run ./scripts/ratios writes from here -->\n"
	headlineEnd   = "<!-- to here -->"
	headlineRows  = 3
)

func main() {
	log.SetFlags(0)
	files, err := generateFiles(os.DirFS("."))
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generateFiles returns what each file should hold, by its path in the project.
func generateFiles(project fs.FS) (map[string]string, error) {
	page, pageErr := readFile(project, "docs/performance.md")
	readme, readmeErr := readFile(project, "README.md")
	if err := errors.Join(pageErr, readmeErr); err != nil {
		return nil, err
	}
	rows, err := parseFirstTable(page)
	if err != nil {
		return nil, fmt.Errorf("docs/performance.md: %w", err)
	}
	before, rest, _ := strings.Cut(readme, headlineStart)
	_, after, found := strings.Cut(rest, headlineEnd)
	if !found {
		return nil, fmt.Errorf("README.md needs the lines %q and %q", headlineStart, headlineEnd)
	}
	return map[string]string{
		"README.md":       before + headlineStart + formatHeadline(rows) + headlineEnd + after,
		"docs/ratios.svg": drawChart(rows),
	}, nil
}

func readFile(project fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(project, name)
	return strings.NewReplacer("\r\n", "\n", "\uFEFF", "").Replace(string(data)), err
}

// formatHeadline gives the table's first rows, and always its worst.
func formatHeadline(rows []row) string {
	var text strings.Builder
	for _, r := range rows[:min(headlineRows, len(rows))] {
		fmt.Fprintf(&text, "- %s: %s a second, **%s** %s.\n", r.title(), r.rate, r.ratioText, r.peer)
	}
	worst := slices.MinFunc(rows, byRatio)
	var tied []string
	for _, r := range rows {
		if byRatio(r, worst) == 0 {
			tied = append(tied, fmt.Sprintf("%s %s: %s", r.ratioText, r.peer, strings.ToLower(r.title()[:1])+r.title()[1:]))
		}
	}
	fmt.Fprintf(&text, "- The lowest ratio is %s.\n", strings.Join(tied, "; and "))
	return text.String()
}
