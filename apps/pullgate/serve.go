package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/perdure-dev/perdure/cache"
)

type serveCommand struct {
	Backend      string        `required:"" placeholder:"URL" help:"The AS4 gateway. A request's path is added to this."`
	Partners     string        `required:"" placeholder:"FILE" help:"A JSON list of {organisation, username, password}."`
	HTTP         string        `default:"localhost:8080" placeholder:"ADDR" help:"The listen address for partners (${default})."`
	Admin        string        `default:"localhost:8081" placeholder:"ADDR" help:"The unauthenticated listen address for /invalidate, /healthz and /metrics (${default})."`
	Redis        string        `placeholder:"URL" help:"The primary that all gates share. Without it, flags are kept in this process."`
	RedisTimeout time.Duration `default:"250ms" help:"The Redis timeout, after which a request bypasses the cache."`
	EmptyFor     time.Duration `default:"1m" help:"How long a channel stays flagged empty."`
	TLSCert      string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve partners over TLS with this PEM certificate."`
	TLSKey       string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The key of --tls-cert."`
}

// drainTimeout is how long in-flight requests may run after a shutdown signal.
const drainTimeout = 10 * time.Second

func (c *serveCommand) Run(ctx context.Context) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	backend, err := c.validateFlags()
	if err != nil {
		return err
	}
	registry, err := readPartners(c.Partners)
	if err != nil {
		return fmt.Errorf("--partners: %w", err)
	}
	tlsConfig, err := c.loadTLSConfig(registry)
	if err != nil {
		return err
	}
	store, err := cache.Open(cache.Config{URL: c.Redis, Timeout: c.RedisTimeout, Gather: redisGather, Log: log})
	if err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	defer store.Close()

	public, err := net.Listen("tcp", c.HTTP)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer public.Close()
	admin, err := net.Listen("tcp", c.Admin)
	if err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	defer admin.Close()
	if tlsConfig != nil {
		public = tls.NewListener(public, tlsConfig)
	}
	g := newGate(backend, registry, store, c.EmptyFor, log)
	log.Info("serving", "http", public.Addr().String(), "admin", admin.Addr().String(), "backend", backend.Redacted())
	return serveListeners(ctx, log,
		map[net.Listener]http.Handler{public: g.newPublicHandler(), admin: g.newAdminHandler()})
}

func (c *serveCommand) validateFlags() (*url.URL, error) {
	backend, err := url.Parse(c.Backend)
	switch {
	case err != nil || backend.Host == "" || backend.Scheme != "http" && backend.Scheme != "https":
		return nil, errors.New("--backend must be a URL such as http://gateway:8080")
	case backend.User != nil:
		return nil, errors.New("--backend must not contain credentials: requests are forwarded with their own")
	case c.EmptyFor <= 0 || c.EmptyFor > generationTTL:
		return nil, fmt.Errorf("--empty-for must be positive and at most %v, not %v", generationTTL, c.EmptyFor)
	case c.RedisTimeout <= 0:
		return nil, fmt.Errorf("--redis-timeout must be positive, not %v", c.RedisTimeout)
	case c.HTTP == "" || c.Admin == "": // net.Listen would pick a random port on all interfaces
		return nil, errors.New("--http and --admin must be host:port, not empty")
	}
	return backend, nil
}

func (c *serveCommand) loadTLSConfig(registry *partnerRegistry) (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		if len(registry.byCertificate) > 0 {
			return nil, errors.New("--partners lists client certificates, which need --tls-cert and --tls-key")
		}
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	// The handshake proves possession of the certificate's key, and the partners file maps it to an organisation.
	return &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert}, nil
}

// serveListeners serves until ctx is cancelled or a listener fails, and then drains the servers.
func serveListeners(ctx context.Context, log *slog.Logger, handlers map[net.Listener]http.Handler) (err error) {
	serveErr := make(chan error, len(handlers))
	var servers []*http.Server
	for listener, handler := range handlers {
		server := &http.Server{
			Handler:           handler,
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       2 * time.Minute,
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		servers = append(servers, server)
		go func() { serveErr <- server.Serve(listener) }()
	}
	select {
	case <-ctx.Done():
	case err = <-serveErr:
	}
	log.Info("stopping")
	drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	for _, server := range servers {
		if server.Shutdown(drainCtx) != nil {
			log.Warn("drain timeout exceeded; closing in-flight requests", "timeout", drainTimeout)
			_ = server.Close() // its listener is closed already
		}
	}
	return err
}
