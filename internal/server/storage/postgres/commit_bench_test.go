package postgres_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// BenchmarkCommit commits the writes of three-step workflows. One operation is one workflow. On a busy machine, compare
// db-µs/op, the CPU time of the server's processes, which needs Linux.
func BenchmarkCommit(b *testing.B) {
	for _, width := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(20*width, " writes"), func(b *testing.B) {
			url := pgtest.Start(b, "fsync = on", "shared_buffers = 512MB").URL(b)
			s := joinCluster(b, openStore(b, url))
			postmaster := pgtest.Query(b, url, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)`)
			before := readCPUTime(postmaster)
			b.ResetTimer()
			for first := 0; first < b.N; first += width {
				testbed.Must(b, s.Commit(buildWorkflowWrites(first, width)))
			}
			b.StopTimer()
			b.ReportMetric(float64((readCPUTime(postmaster)-before).Microseconds())/float64(b.N), "db-µs/op")
			size, _ := strconv.ParseFloat(pgtest.Query(b, url, "SELECT pg_total_relation_size('perdure.records')"), 64)
			b.ReportMetric(size/float64(b.N), "disk-B/op")
		})
	}
}

// buildWorkflowWrites starts width workflows, and advances each of the three previous groups by one step.
func buildWorkflowWrites(first, width int) (writes []storage.Write) {
	record := make([]byte, 150)
	_, _ = rand.Read(record)
	put := func(value []byte, key string, parts ...any) {
		writes = append(
			writes,
			storage.Write{
				Key:    fmt.Sprintf(key, parts...),
				Value:  value,
				Delete: value == nil,
				New:    value != nil && key[0] != 'i',
			},
		)
	}
	const task, index = "wdefault\x001inc\x00\x00%09d%d", "%cdefault\x00%d%09d%s"
	for step := range 4 {
		for n := max(0, first-step*width); n < first-(step-1)*width; n++ {
			id := fmt.Sprint("run-", n)
			put(record, "idefault\x00%s\x00", id)
			put(record, "hdefault\x00%s\x00%08d", id, step)
			if step == 0 {
				put(record[:16], "rdefault\x00%s\x00%s", rand.Text(), id)
				put([]byte{}, index, 'c', 0, n, id)
			} else {
				put(nil, task, n, step-1)
			}
			if step < 3 {
				put(record[:80], task, n, step)
			} else {
				put(nil, index, 'c', 0, n, id)
				put([]byte{}, index, 'c', 1, n, id)
				put([]byte{}, index, 'd', 1, n, id)
			}
		}
	}
	put(record, "t%020d", first)
	return writes
}

// readCPUTime returns the CPU time of process pid and its running and exited children.
func readCPUTime(pid string) (total time.Duration) {
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		stat, _ := os.ReadFile("/proc/" + p.Name() + "/stat")
		_, after, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(after); len(fields) > 14 && (p.Name() == pid || fields[1] == pid) {
			for _, field := range fields[11:15] {
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return total
}
