package main

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// newAdminHandler serves the invalidation, metrics and health endpoints.
func (g *gate) newAdminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /invalidate", g.handleInvalidate)
	mux.Handle("GET /metrics", promhttp.HandlerFor(g.metrics.registry, promhttp.HandlerOpts{}))
	// The gate is healthy without Redis, because it then forwards every request.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}

func (g *gate) handleInvalidate(w http.ResponseWriter, r *http.Request) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	organisations := query["organisation"]
	if err != nil || len(organisations) == 0 || slices.Contains(organisations, "") {
		http.Error(w, "a percent-encoded organisation parameter is required: POST /invalidate?organisation=NAME",
			http.StatusBadRequest)
		return
	}
	for _, organisation := range organisations {
		if err := invalidateFlags(r.Context(), g.cache, organisation); err != nil {
			g.metrics.unconfirmed.Inc()
			w.Header().Set("Retry-After", "1")
			http.Error(w, "not confirmed, try again: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		g.metrics.confirmed.Inc()
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, organisation := range organisations {
		if g.partners.organisations[organisation] {
			fmt.Fprintf(w, "the next pull of %q goes to the backend\n", organisation)
			continue
		}
		// Not an error: partners that always sign are not listed, and another gate may have a newer file.
		g.metrics.unlisted.Inc()
		fmt.Fprintf(w, "%q is not in this gate's partners file; check the spelling\n", organisation)
	}
}
