// Package httpguard is the access control of the HTTP API and the dashboard.
//
// [Guard.Protect] is middleware against cross-site request forgery and DNS rebinding. Each
// handler behind it calls [Guard.Identify] itself, because they report an authentication
// failure differently: the API with problem+json, the dashboard with a login page.
package httpguard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/api/auth"
)

// Config configures a Guard. The zero value requires no token and serves at the root path.
type Config struct {
	// Tokens are the accepted tokens. Nil or empty disables authentication.
	Tokens *auth.Tokens
	// Hosts are the Host values, besides localhost and IP addresses, that a server without tokens accepts.
	Hosts []string
	// Prefix is the path under which everything is served, such as /perdure.
	Prefix string
}

// Guard checks the host, origin and credentials of requests. It is safe for concurrent use.
type Guard struct {
	tokens  *auth.Tokens
	hosts   []string
	prefix  string
	origins http.CrossOriginProtection
}

// prefixPattern allows only characters that need no escaping in URLs, HTML, JSON and cookies.
var prefixPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// New returns a Guard, or an error if c.Prefix is not a plain path or an entry of c.Hosts is not a host name.
func New(c Config) (*Guard, error) {
	g := &Guard{tokens: cmp.Or(c.Tokens, new(auth.Tokens)), prefix: strings.TrimSuffix(c.Prefix, "/")}
	if !prefixPattern.MatchString(g.prefix) {
		return nil, fmt.Errorf(
			"the path prefix %q must start with / and contain only letters, digits and -._~, such as /perdure", c.Prefix)
	}
	for _, host := range c.Hosts {
		if host == "" || strings.ContainsAny(host, "/* ") {
			return nil, fmt.Errorf("the host %q must be a plain name, such as perdure.internal", host)
		}
		g.hosts = append(g.hosts, normalizeHost(host))
	}
	return g, nil
}

// Prefix returns the path prefix of every link: empty, or a path without a trailing slash.
func (g *Guard) Prefix() string { return g.prefix }

// Protect responds with 403 to a disallowed Host and to a cross-origin write. It
// passes other requests to next with the prefix stripped. It does not check tokens.
//
// It also sets headers that forbid a browser to execute, frame or cache the
// response. A dashboard page replaces Content-Security-Policy with its own.
func (g *Guard) Protect(next http.Handler) http.Handler {
	next = http.StripPrefix(g.prefix, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch host := normalizeHost(r.Host); {
		case !g.isHostAllowed(host):
			detail := fmt.Sprintf("the host %.100q is not allowed on a server without tokens: "+
				"use localhost or an IP address, or configure a token", host)
			NewProblem(http.StatusForbidden, detail).Write(w)
		case g.origins.Check(r) != nil:
			NewProblem(http.StatusForbidden, "cross-origin writes are not allowed").Write(w)
		case g.prefix != "" && r.URL.Path == g.prefix:
			target := url.URL{Path: g.prefix + "/", RawQuery: r.URL.RawQuery}
			http.Redirect(w, r, target.String(), http.StatusTemporaryRedirect)
		case g.prefix != "" && !strings.HasPrefix(r.URL.EscapedPath(), g.prefix+"/"):
			NewProblem(http.StatusNotFound, "the path must be under "+g.prefix+"/").Write(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isHostAllowed prevents DNS rebinding, in which a web page resolves its own host name to this server.
// The attack needs a name, so IP addresses are allowed, and it gains nothing if a token is required.
func (g *Guard) isHostAllowed(host string) bool {
	isLocalhost := host == "localhost" || strings.HasSuffix(host, ".localhost")
	if g.tokens.Required() || isLocalhost || slices.Contains(g.hosts, host) {
		return true
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

func normalizeHost(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}
