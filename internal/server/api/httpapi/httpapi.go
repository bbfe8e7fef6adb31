// Package httpapi serves the engine's HTTP port: the API under /api, its OpenAPI document, the metrics and the
// health check.
//
// To add an operation, add a row to endpoints and its description to openapi.json. The tests fail if the two differ
// in a route, a parameter or a response. The package uses no API framework, because payloads must pass byte for
// byte, and a framework's typed bodies would decode and re-encode them.
package httpapi

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
)

type server struct {
	node    *node.Node
	guard   *httpguard.Guard
	metrics *metrics
	pages   http.Handler
}

// NewHandler returns the handler of the whole HTTP port, wrapped in guard.Protect.
// pages serves every path that is outside /api and has no route here.
func NewHandler(n *node.Node, guard *httpguard.Guard, pages http.Handler) http.Handler {
	s := &server{node: n, guard: guard, metrics: newMetrics(n), pages: pages}
	routes := &router{fallback: s.serveUnmatched}
	for _, e := range endpoints {
		routes.addRoute(e.pattern, func(w http.ResponseWriter, r *http.Request) { s.serveEndpoint(e, w, r) })
	}
	routes.addRoute("GET /openapi.json", s.serveOpenAPI)
	routes.addRoute("GET /metrics", s.serveMetrics)
	routes.addRoute("GET /healthz", s.serveHealth)
	return guard.Protect(routes)
}

func (s *server) serveUnmatched(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path+"/", "/api/") {
		s.pages.ServeHTTP(w, r)
		return
	}
	detail := fmt.Sprintf("the API has no path %.300q: encode a / in an id or key as %%2F, and see %s/openapi.json",
		r.URL.Path, s.guard.Prefix())
	httpguard.NewProblem(http.StatusNotFound, detail).Write(w)
}

func (s *server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if s.node.Err() != nil { // the cause is omitted, because this endpoint needs no token
		http.Error(w, "unavailable", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
