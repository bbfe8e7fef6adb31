package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
)

// metrics uses a private registry, so that it does not affect the default registry of an embedding application.
type metrics struct {
	scrapeHandler http.Handler
	requests      *prometheus.CounterVec
	durations     *prometheus.HistogramVec
}

func newMetrics(n *node.Node) *metrics {
	registry := prometheus.NewRegistry()
	m := &metrics{
		scrapeHandler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "http_requests_total", Help: "Completed requests to the HTTP API.",
		}, []string{"endpoint", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "http_request_duration_seconds", Help: "The duration of requests to the HTTP API, including waits.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"endpoint"}),
	}
	prometheus.WrapRegistererWithPrefix("perdure_", registry).MustRegister(
		m.requests, m.durations, engineCollector{node: n},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

func (m *metrics) recordRequest(endpoint string, status int, elapsed time.Duration) {
	m.requests.WithLabelValues(endpoint, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(endpoint).Observe(elapsed.Seconds())
}

func (s *server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	switch caller, err := s.guard.Identify(r); {
	case err != nil:
		httpguard.ToProblem(err).Write(w)
	case caller.Grant.Hub != "":
		const detail = "the metrics cover all task hubs, and the token is limited to one"
		httpguard.NewProblem(http.StatusForbidden, detail).Write(w)
	default:
		s.metrics.scrapeHandler.ServeHTTP(w, r)
	}
}
