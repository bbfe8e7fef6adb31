// Package web is agentcount's page and its HTTP API.
package web

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/trigger"
)

const defaultTop = 10

// NewHandler returns the handler for the page and the API. The page shows notice unless it is empty. The handler does
// no authentication.
func NewHandler(service counting.Service, notice string, options ...trigger.Option) (http.Handler, error) {
	messages, err := trigger.HTTP("messages", service.NewHandler(), options...)
	if err != nil {
		return nil, err
	}
	a := api{service: service}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", newPageHandler(notice))
	mux.Handle("POST /api/messages", messages)
	mux.Handle("GET /api/processes", endpoint(a.listProcesses))
	mux.Handle("GET /api/processes/{id}", endpoint(a.getReport))
	mux.Handle("GET /api/processes/{id}/progress", endpoint(a.getProgress))
	mux.Handle("GET /api/processes/{id}/rankings", endpoint(a.getRankings))
	mux.Handle("GET /api/processes/{id}/agents.csv", endpoint(a.downloadCSV))
	mux.Handle("POST /api/processes/{id}/retry", endpoint(a.retrySearches))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer") // the URL can contain the function key
		mux.ServeHTTP(w, r)
	}), nil
}

// endpoint returns the value to send as JSON, or nil if it has written the response itself.
type endpoint func(http.ResponseWriter, *http.Request) (any, error)

var errInvalidTop = errors.New("top must be a positive integer")

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := e(w, r)
	status := http.StatusOK
	switch {
	case errors.Is(err, counting.ErrNoProcess):
		status = http.StatusNotFound
		value = map[string]string{"error": "no process has this id"}
	case errors.Is(err, errInvalidTop):
		status, value = http.StatusBadRequest, map[string]string{"error": err.Error()}
	case r.Context().Err() != nil:
		return
	case err != nil:
		slog.Error("request failed", "route", r.Pattern, "error", err)
		status = http.StatusServiceUnavailable
		value = map[string]string{"error": "the engine is unavailable"}
	case value == nil:
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client disconnected
}

type api struct{ service counting.Service }

func (a api) listProcesses(_ http.ResponseWriter, r *http.Request) (any, error) {
	return a.service.ListProcesses(r.Context())
}

func (a api) getReport(_ http.ResponseWriter, r *http.Request) (any, error) {
	return a.service.GetReport(r.Context(), r.PathValue("id"))
}

func (a api) getProgress(_ http.ResponseWriter, r *http.Request) (any, error) {
	return a.service.GetProgress(r.Context(), r.PathValue("id"))
}

func (a api) retrySearches(w http.ResponseWriter, r *http.Request) (any, error) {
	if err := a.service.RetrySearches(r.Context(), r.PathValue("id")); err != nil {
		return nil, err
	}
	return a.getProgress(w, r)
}

func (a api) getRankings(_ http.ResponseWriter, r *http.Request) (_ any, err error) {
	top := defaultTop
	if text := r.URL.Query().Get("top"); text != "" {
		if top, err = strconv.Atoi(text); err != nil || top < 1 {
			return nil, errInvalidTop
		}
	}
	report, err := a.service.GetReport(r.Context(), r.PathValue("id"))
	return map[string]any{
		"overall": report.GetTopAgents(feed.Normal, top),
		"garden":  report.GetTopAgents(feed.Garden, top),
		"agents":  len(report.Agents),
	}, err
}
