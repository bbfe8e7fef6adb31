package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// startThreeNodes starts real servers on one database.
func startThreeNodes(t testing.TB, url string, flags ...string) []*testbed.Server {
	return []*testbed.Server{
		testbed.StartServerOn(t, url, flags...),
		testbed.StartServerOn(t, url, flags...),
		testbed.StartServerOn(t, url, flags...),
	}
}

// waitForBalance waits until each of nodes reports exactly len(nodes) members, with the default number of
// partitions assigned evenly.
func waitForBalance(t testing.TB, nodes ...*testbed.Server) {
	t.Helper()
	for _, n := range nodes {
		testbed.WaitUntil(t, "the partitions are spread evenly", func() bool {
			partitionCounts, total := getPartitionCounts(t, n), 0
			for _, count := range partitionCounts {
				total += count
			}
			return len(partitionCounts) == len(nodes) && total == storage.DefaultPartitions &&
				slices.Max(partitionCounts)-slices.Min(partitionCounts) <= 1
		})
	}
}

// getPartitionCounts returns the partition count of each member as n reports it, or nil unless all members respond.
func getPartitionCounts(t testing.TB, n *testbed.Server) (partitionCounts []int) {
	response, err := http.Get("http://" + n.HTTP + "/api/overview")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var overview struct {
		Nodes []struct {
			Partitions int
			Silent     bool
		}
	}
	testbed.Must(t, json.NewDecoder(response.Body).Decode(&overview))
	for _, member := range overview.Nodes {
		if partitionCounts = append(partitionCounts, member.Partitions); member.Silent {
			return nil
		}
	}
	return partitionCounts
}

// callAllCounters starts call for 48 counters, enough to reach every node. wait returns their results.
func callAllCounters(t testing.TB, call func(perdure.Key[int]) (int, error)) (wait func() []int) {
	values, errs := make([]int, 48), make([]error, 48)
	var calls sync.WaitGroup
	for i := range values {
		calls.Go(func() { values[i], errs[i] = call(counters.Key(strconv.Itoa(i))) })
	}
	return func() []int {
		calls.Wait()
		testbed.Must(t, errors.Join(errs...))
		return values
	}
}

func addToAllCounters(t testing.TB, client *perdure.Client, by int) []int {
	wait := callAllCounters(t, func(key perdure.Key[int]) (int, error) {
		return perdure.Call(t.Context(), client, add, key, by)
	})
	return wait()
}

func assertAllCounters(t testing.TB, values []int, expected int) {
	t.Helper()
	if slices.Min(values) != expected || slices.Max(values) != expected {
		t.Fatalf("the counters are %v, expected all at %d", values, expected)
	}
}

// BenchmarkTakeover measures the time from stopping or killing one node of three until the other two have
// served calls for all partitions.
func BenchmarkTakeover(b *testing.B) {
	for _, name := range []string{"stop", "stop-with-long-activities", "kill"} {
		b.Run(name, func(b *testing.B) {
			nodes := startThreeNodes(b, pgtest.Start(b, "fsync = on").URL(b))
			client := testbed.Dial(b, nodes[0].GRPC)
			testbed.StartWorker(b, client, newBaseApp())
			if name == "stop-with-long-activities" {
				startEndlessActivities(b, client)
			}
			var sum, worst time.Duration
			for b.Loop() {
				waitForBalance(b, nodes...)
				addToAllCounters(b, client, 1)
				startTime := time.Now()
				if name == "kill" {
					nodes[2].Kill()
				} else {
					nodes[2].Stop()
				}
				addToAllCounters(b, client, 1)
				elapsed := time.Since(startTime)
				sum, worst = sum+elapsed, max(worst, elapsed)
				nodes[2].Restart()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum.Seconds()/float64(b.N), "mean-s")
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}

// startEndlessActivities starts activities that never return on every node, so that a stop takes its full drain timeout.
func startEndlessActivities(t testing.TB, client *perdure.Client) {
	app, endless := perdure.NewApp(), perdure.NewActivity[int, int]("endless")
	stuck := perdure.NewOrchestration[int, int]("stuck")
	perdure.HandleActivity(app, endless, func(ctx context.Context, _ int) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	perdure.HandleOrchestration(app, stuck, endless.Call)
	testbed.StartWorker(t, client, app)
	for i := range 20 {
		_, err := perdure.Start(t.Context(), client, stuck, 0, perdure.ID(strconv.Itoa(i)))
		testbed.Must(t, err)
	}
}
