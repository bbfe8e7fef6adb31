package appkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const drainTimeout = 10 * time.Second

// Web holds the flags of an app's HTTP server. Embed it in a command.
type Web struct {
	HTTP        string `name:"http" default:"localhost:7071" placeholder:"ADDR" help:"The HTTP listen address (default: ${default})."`
	FunctionKey string `placeholder:"KEY" help:"The key that clients must send in x-functions-key or ?code=. Required for a non-loopback address."`
}

// Listen listens on w.HTTP. It rejects a non-loopback address if w.FunctionKey is empty.
func (w Web) Listen() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", w.HTTP)
	if err != nil {
		return nil, fmt.Errorf("--http must be host:port, such as localhost:7071: %w", err)
	}
	if !address.IP.IsLoopback() && w.FunctionKey == "" {
		return nil, fmt.Errorf("--http %s is not a loopback address, so it needs --function-key", w.HTTP)
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	return listener, nil
}

// RequireAuth responds with 401 to a request without the function key. If w.FunctionKey is empty, it responds with 403
// to a cross-origin write (CSRF), a request with a non-local Host (DNS rebinding), and a request that a proxy has
// marked as forwarded.
func (w Web) RequireAuth(next http.Handler) http.Handler {
	if w.FunctionKey == "" {
		return requireLocalRequest(next)
	}
	expected := sha256.Sum256([]byte(w.FunctionKey)) // fixed-size digests hide the key's length from timing
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		actual := sha256.Sum256([]byte(cmp.Or(r.Header.Get("x-functions-key"), r.URL.Query().Get("code"))))
		if subtle.ConstantTimeCompare(actual[:], expected[:]) != 1 {
			http.Error(out, "Send the function key in the header x-functions-key, or as ?code=.",
				http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(out, r)
	})
}

// requireLocalRequest duplicates the proxy check of engine/web, because an app can use only public packages.
func requireLocalRequest(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
		if host := (&url.URL{Host: r.Host}).Hostname(); proxied ||
			!strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(out, "Without a function key, this app answers only as localhost, and not through a proxy.",
				http.StatusForbidden)
			return
		}
		next.ServeHTTP(out, r)
	}))
}

// Serve serves handler behind [Web.RequireAuth], and GET /healthz without authentication. It logs "serving" with the
// address. When ctx is cancelled, it drains in-flight requests for up to 10 seconds.
func (w Web) Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.Handle("/", w.RequireAuth(handler))
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
	defer server.Close()

	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	slog.Info("serving", "http", listener.Addr().String())
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(drainCtx) != nil {
		slog.Warn("drain timeout exceeded; closing in-flight requests", "timeout", drainTimeout)
	}
	return nil
}
