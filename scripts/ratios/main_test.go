package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestChartAndHeadlineMatchTable(t *testing.T) {
	project := os.DirFS("../..")
	files, err := generateFiles(project)
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range files {
		if actual, err := readFile(project, name); err != nil || actual != expected {
			t.Errorf("%s differs from the first table of docs/performance.md (error: %v); run: go run ./scripts/ratios", name, err)
		}
	}
}

func newProject(rows string) fstest.MapFS {
	return fstest.MapFS{
		"README.md":           {Data: []byte("above\n" + headlineStart + "stale\n" + headlineEnd + "\nbelow")},
		"docs/performance.md": {Data: []byte("| Workload | Transport | Perdure | Peer | Ratio |\n|---|---|---|---|---|\n" + rows)},
	}
}

func TestRatioBelowOneIsShown(t *testing.T) {
	files, err := generateFiles(newProject(strings.Repeat("| `spread -c 8` | stream | 1,000 | A | 2x |\n", headlineRows) +
		"| `chain` | stream, on PostgreSQL | 3 | B & C | 0.5x |\n| `hot` | stream | 4 | D | 0.5x |\n\n| Another | table |\n"))
	if err != nil {
		t.Fatal(err)
	}
	expected := "above\n" + headlineStart + strings.Repeat("- Calls to many entities, 8 at a time: 1,000 a second, **2x** A.\n", headlineRows) +
		"- The lowest ratio is 0.5x B & C: long chains of steps, on PostgreSQL; and 0.5x D: signals to one entity.\n" + headlineEnd + "\nbelow"
	if actual := files["README.md"]; actual != expected {
		t.Errorf("the README is\n%s\nwant\n%s", actual, expected)
	}
	for _, part := range []string{`width="260.0"`, `width="65.0"`, `x1="550.0"`, "B &amp; C"} {
		if svg := files["docs/ratios.svg"]; !strings.Contains(svg, part) {
			t.Errorf("the chart lacks %s:\n%s", part, svg)
		}
	}
}

func TestMalformedTableIsRejected(t *testing.T) {
	for rows, expected := range map[string]string{
		"":                                  "there is no table",
		"| chain | stream | 3 | A |":        "4 cells under 5 headings",
		"| chain | stream | 3 | A | 1,5x |": "a Ratio such as 4.6x",
	} {
		if _, err := generateFiles(newProject(rows)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected %q", rows, err, expected)
		}
	}
}
