package httpapi

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// scrapeTimeout is half of Prometheus's default scrape timeout.
const scrapeTimeout = 5 * time.Second

// engineCollector reads the engine at each scrape. No label contains a hub, a name
// or an id, because users choose those and their cardinality is unbounded.
type engineCollector struct{ node *node.Node }

// Describe sends nothing, which makes this an unchecked collector: it omits metrics while the engine is unavailable.
func (engineCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c engineCollector) Collect(out chan<- prometheus.Metric) {
	s, store := sampleWriter(out), c.node.GetStoreCounts()
	s.emitCounter("store_commits_total", "Commits to the store, each of which serves many requests.",
		float64(store.Commits), nil)
	s.emitCounter("store_commit_seconds_total", "The total duration of commits.",
		store.CommitTime.Seconds(), nil)
	s.emitCounter("store_failures_total", "Failed commits, reads and reloads.",
		float64(store.Failures), nil)

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	up := 0
	if overview, err := c.node.LocalOverview(ctx); err == nil {
		up = 1
		s.emitCounters(overview.Counters)
		s.emitLoad(overview)
	}
	s.emitGauge("up",
		"1 if the engine responded to this scrape. Otherwise the metrics of runs, tasks and workers are missing.", up, nil)
}

type sampleWriter chan<- prometheus.Metric

func (s sampleWriter) emitCounter(name, help string, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value)
}

func (s sampleWriter) emitGauge(name, help string, value int, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
}

func (s sampleWriter) emitCounters(t statemachine.Counters) {
	s.emitCounter("runs_started_total", "Runs started, children included.",
		float64(t[statemachine.RunsStarted]), nil)
	for status, counter := range map[string]statemachine.Counter{
		"completed":  statemachine.RunsCompleted,
		"failed":     statemachine.RunsFailed,
		"terminated": statemachine.RunsTerminated,
	} {
		s.emitCounter("runs_ended_total", "Runs that ended.", float64(t[counter]), prometheus.Labels{"status": status})
	}
	s.emitCounter("turns_total", "Completed orchestration tasks.",
		float64(t[statemachine.OrchestrationTasks]), nil)
	s.emitCounter("activities_total", "Activity results, failures included.",
		float64(t[statemachine.Activities]), nil)
	s.emitCounter("activity_failures_total", "Activity results that were failures.",
		float64(t[statemachine.ActivityFailures]), nil)
	s.emitCounter("entity_operations_total", "Entity operations that ran.",
		float64(t[statemachine.Operations]), nil)
	s.emitCounter("signals_failed_total", "Signals that failed at their last attempt or were skipped.",
		float64(t[statemachine.FailedSignals]), nil)
	s.emitCounter("work_postponed_total", "Tasks that were scheduled for redelivery.",
		float64(t[statemachine.Redeliveries]), nil)
	s.emitCounter("work_parked_total", "Tasks that were parked.",
		float64(t[statemachine.ParkedTasks]), nil)
}

func (s sampleWriter) emitLoad(o eventloop.Overview) {
	s.emitGauge("workers", "Connected workers.", len(o.Workers), nil)
	for kind := range protocol.Kind(len(protocol.Kind_name)) {
		var ready, running, unserved, slots int
		for _, q := range o.Queues {
			if q.Kind != kind {
				continue
			}
			ready += q.Ready
			running += q.Running
			if q.Workers == 0 {
				unserved += q.Ready
			}
		}
		for _, w := range o.Workers {
			slots += w.Slots[kind]
		}
		labels := prometheus.Labels{"kind": kind.DisplayName()}
		s.emitGauge("work_ready", "Tasks that wait for a worker.", ready, labels)
		s.emitGauge("work_unserved", "Ready tasks that no connected worker subscribes to.", unserved, labels)
		s.emitGauge("work_running", "Tasks that are assigned to workers.", running, labels)
		s.emitGauge("worker_slots", "The total task concurrency of the connected workers.", slots, labels)
	}
}
