// Package web serves an embedded engine's HTTP API, dashboard and metrics from
// your own server, just as `perdure serve` does on its HTTP port.
package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/dashboard"
	"github.com/perdure-dev/perdure/internal/server/api/httpapi"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

// Option changes a default of [Handler].
type Option func(*config) error

type config struct {
	httpguard.Config
	allowsNoToken bool
}

// Prefix sets the path at which the handler is mounted, such as /perdure. The handler strips it from requests,
// and prepends it to links. The default is the root.
func Prefix(path string) Option {
	return func(c *config) error {
		c.Prefix = path
		return nil
	}
}

// Token requires a bearer token, and grants full access to token. An empty token is an error, so that an unset
// environment variable cannot disable authentication.
func Token(token string) Option {
	return func(c *config) error {
		if token == "" {
			return errors.New("the token is empty")
		}
		return c.Tokens.Add(token, auth.Grant{})
	}
}

// TokenFile requires a bearer token, and accepts those in the file path, which has the format of `perdure serve
// --token-file`. A token in that file can be restricted to one hub, or be read-only.
func TokenFile(path string) Option { return func(c *config) error { return c.Tokens.AddFile(path) } }

// InsecureNoToken serves remote clients without a token, for a handler behind your own authentication. hosts
// lists the allowed Host header names besides localhost.
func InsecureNoToken(hosts ...string) Option {
	return func(c *config) error {
		c.allowsNoToken = true
		c.Hosts = append(c.Hosts, hosts...)
		return nil
	}
}

// Handler returns the HTTP handler of eng. By default it serves only loopback clients, and returns 403 to
// others. After eng is closed it returns 503.
func Handler(eng *engine.Engine, options ...Option) (http.Handler, error) {
	c := config{Tokens: new(auth.Tokens)}
	for _, option := range options {
		if err := option(&c); err != nil {
			return nil, fmt.Errorf("web.Handler: %w", err)
		}
	}
	guard, err := httpguard.New(c.Config)
	if err != nil {
		return nil, fmt.Errorf("web.Handler: %w", err)
	}
	handler := httpapi.NewHandler(eng.Node(), guard, dashboard.New(eng.Node(), guard))
	if c.allowsNoToken || c.Tokens.Required() {
		return handler, nil
	}
	return restrictToLoopback(handler), nil
}

// restrictToLoopback rejects remote and proxied requests. `perdure serve` does that by listening on loopback,
// but here the application chooses the address.
func restrictToLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, err := netip.ParseAddrPort(r.RemoteAddr)
		proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
		if err != nil || !peer.Addr().IsLoopback() || proxied {
			httpguard.NewProblem(
				http.StatusForbidden, "only loopback clients are served unless the app sets web.Token or web.InsecureNoToken",
			).Write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}
