package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type row struct {
	workload, transport, rate, peer, ratioText string
	ratio                                      float64
}

func byRatio(a, b row) int { return cmp.Compare(a.ratio, b.ratio) }

var (
	table     = regexp.MustCompile(`(?m)(?:^\|.*\n?){3,}`)
	ratioCell = regexp.MustCompile(`^(\d+(?:\.\d+)?)x$`)
	clients   = regexp.MustCompile(`-c (\d+)`)
)

// parseFirstTable finds its columns by their headings.
func parseFirstTable(page string) ([]row, error) {
	lines := strings.Split(strings.TrimSpace(table.FindString(page)), "\n")
	if len(lines) < 3 {
		return nil, errors.New("there is no table")
	}
	headings := splitCells(lines[0])
	var rows []row
	for _, line := range lines[2:] {
		values := splitCells(line)
		if len(values) != len(headings) {
			return nil, fmt.Errorf("%q has %d cells under %d headings", line, len(values), len(headings))
		}
		under := map[string]string{}
		for i, heading := range headings {
			under[heading] = values[i]
		}
		r := row{workload: under["Workload"], transport: under["Transport"], rate: under["Perdure"], peer: under["Peer"], ratioText: under["Ratio"]}
		if match := ratioCell.FindStringSubmatch(r.ratioText); match != nil {
			r.ratio, _ = strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		}
		if r.workload == "" || r.transport == "" || r.rate == "" || r.peer == "" || r.ratio == 0 {
			return nil, fmt.Errorf("%q needs a Workload, a Transport, a rate under Perdure, a Peer and a Ratio such as 4.6x", line)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func splitCells(line string) []string {
	values := strings.Split(strings.Trim(line, "| \t"), "|")
	for i, value := range values {
		values[i] = strings.TrimSpace(strings.NewReplacer("`", "", "*", "").Replace(value))
	}
	return values
}

// The table speaks in the benchmark's terms, which a reader of the README has not met.
var (
	workloads = map[string]string{
		"sequence": "Three-step workflows",
		"spread":   "Calls to many entities",
		"transfer": "Transfers",
		"hot":      "Signals to one entity",
		"fanout":   "Fan-outs",
		"chain":    "Long chains of steps",
	}
	transportTitles = strings.NewReplacer("stream, ", ", ", "stream", "", "embedded", ", embedded", "standard", ", over Microsoft's protocol")
)

func (r row) title() string {
	name, _, _ := strings.Cut(r.workload, " ")
	title := cmp.Or(workloads[name], name)
	if match := clients.FindStringSubmatch(r.workload); match != nil {
		title += ", " + match[1] + " at a time"
	}
	if transport := transportTitles.Replace(r.transport); transport != r.transport {
		return title + transport
	}
	return title + ", " + r.transport
}
