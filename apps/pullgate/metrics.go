package main

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/perdure-dev/perdure/cache"
)

type metrics struct {
	registry *prometheus.Registry

	answered, polled, passed prometheus.Counter
	confirmed, unconfirmed   prometheus.Counter
	unlisted, backendErrors  prometheus.Counter
}

func newMetrics(c *cache.Cache) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "pullgate_" + name + "_total", Help: help}
	}
	factory.NewCounterFunc(counter("cache_errors", "Calls to Redis that failed, or were skipped after failures."),
		func() float64 { return float64(c.Stats().Errors) })
	requests := factory.NewCounterVec(counter("requests",
		"Requests: answered by the gate, polled for a known partner, or forwarded for any other reason."), []string{"outcome"})
	invalidations := factory.NewCounterVec(counter("invalidations", "Invalidation requests."), []string{"outcome"})
	return &metrics{
		registry:    registry,
		answered:    requests.WithLabelValues("answered"),
		polled:      requests.WithLabelValues("polled"),
		passed:      requests.WithLabelValues("passed"),
		confirmed:   invalidations.WithLabelValues("confirmed"),
		unconfirmed: invalidations.WithLabelValues("unconfirmed"),
		unlisted: factory.NewCounter(
			counter("unlisted_invalidations", "Invalidations for an organisation that the partners file lacks."),
		),
		backendErrors: factory.NewCounter(counter("backend_errors", "Requests to which the backend did not respond.")),
	}
}
