package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

// router matches any text against a wildcard segment. An id or a key can be "/", ".." or empty,
// which http.ServeMux would either not match or redirect to another resource.
type router struct {
	routes   []route
	fallback http.HandlerFunc
}

type route struct {
	method   string
	segments []string
	handler  http.HandlerFunc
}

// addRoute adds a pattern such as "GET /api/instances/{id}".
func (t *router) addRoute(pattern string, handler http.HandlerFunc) {
	method, path, _ := strings.Cut(pattern, " ")
	t.routes = append(t.routes, route{method: method, segments: strings.Split(path, "/"), handler: handler})
}

func (t *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// RawPath comes first, because EscapedPath decodes %2F if another character of the path was sent unescaped.
	segments := strings.Split(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "/")
	var allowed []string
	for _, route := range t.routes {
		if !slices.EqualFunc(route.segments, segments, matchSegment) {
			continue
		}
		if route.method == r.Method || route.method == http.MethodGet && r.Method == http.MethodHead {
			route.setPathValues(r, segments)
			route.handler(w, r)
			return
		}
		allowed = append(allowed, route.method)
	}
	if allowed == nil {
		t.fallback(w, r)
		return
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	httpguard.NewProblem(http.StatusMethodNotAllowed, "this path accepts only "+methods).Write(w)
}

func (route route) setPathValues(r *http.Request, segments []string) {
	for i, pattern := range route.segments {
		if name, ok := parseWildcard(pattern); ok {
			value, _ := url.PathUnescape(segments[i]) // net/http has rejected invalid escapes
			r.SetPathValue(name, value)
		}
	}
}

func matchSegment(pattern, segment string) bool {
	_, isWildcard := parseWildcard(pattern)
	return isWildcard || pattern == segment
}

func parseWildcard(segment string) (name string, ok bool) {
	return strings.CutPrefix(strings.TrimSuffix(segment, "}"), "{")
}

// escapeSegment is url.PathEscape, but also escapes "." and "..", which clients would resolve as dot segments.
func escapeSegment(text string) string {
	if text == "." || text == ".." {
		return strings.ReplaceAll(text, ".", "%2E")
	}
	return url.PathEscape(text)
}
