//go:build linux

package scale_test

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// usage holds counts of the server's work.
type usage struct {
	runs, orchestrationTasks, activities, operations, commits int
	// bytesRead and bytesWritten count system calls on files and sockets, whatever the page cache holds.
	bytesRead, bytesWritten int
}

func (u usage) subtract(earlier usage) usage {
	u.runs -= earlier.runs
	u.orchestrationTasks -= earlier.orchestrationTasks
	u.activities -= earlier.activities
	u.operations -= earlier.operations
	u.commits -= earlier.commits
	u.bytesRead -= earlier.bytesRead
	u.bytesWritten -= earlier.bytesWritten
	return u
}

// readUsage returns the totals since the server started.
func (s *monitoredServer) readUsage() usage {
	s.Helper()
	metrics, io := s.scrapeMetrics(), must(s.proc.IO())(s)
	getCounter := func(name string) int {
		text, found := metrics[name]
		if !found {
			s.Fatalf("/metrics has no sample %s", name)
		}
		return int(must(strconv.ParseFloat(text, 64))(s))
	}
	return usage{
		runs:               getCounter("perdure_runs_started_total"),
		orchestrationTasks: getCounter("perdure_turns_total"),
		activities:         getCounter("perdure_activities_total"),
		operations:         getCounter("perdure_entity_operations_total"),
		commits:            getCounter("perdure_store_commits_total"),
		bytesRead:          int(io.RChar),
		bytesWritten:       int(io.WChar),
	}
}

func (s *monitoredServer) scrapeMetrics() map[string]string {
	request := must(http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+s.httpAddr+"/metrics", nil))(s)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(s, err)
	defer response.Body.Close()
	metrics, lines := map[string]string{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		name, value, _ := strings.Cut(lines.Text(), " ")
		metrics[name] = value
	}
	testbed.Must(s, lines.Err())
	return metrics
}
