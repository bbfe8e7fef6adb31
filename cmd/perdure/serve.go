package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/perdure-dev/perdure/internal/cli"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/dashboard"
	"github.com/perdure-dev/perdure/internal/server/api/grpcapi"
	"github.com/perdure-dev/perdure/internal/server/api/httpapi"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
)

// Run binds both ports before it opens the store, so that an invalid flag or a port in use leaves the store
// untouched. A connection made in between waits in the listen backlog until the engine is ready.
func (c *serveCommand) Run(ctx context.Context) (err error) {
	log := c.initLogger()
	defer func() { err = c.logFatalError(err) }()

	config, err := c.buildNodeConfig(log)
	if err != nil {
		return cli.BadArgument(err)
	}
	s := &apiServers{log: log.With("store", c.getStore().String())}
	if s.tokens, err = c.loadTokens(); err != nil {
		return cli.BadArgument(err)
	}
	if s.tlsConfig, err = c.loadTLSConfig(); err != nil {
		return cli.BadArgument(err)
	}

	allowRemote := s.tokens.Required() || c.InsecureNoToken
	if s.grpcListeners, err = openListeners("--grpc", c.GRPC, allowRemote); err != nil {
		return err
	}
	defer s.grpcListeners.close()
	if s.httpListeners, err = openListeners("--http", c.HTTP, allowRemote); err != nil {
		return err
	}
	defer s.httpListeners.close()
	if s.guard, err = httpguard.New(httpguard.Config{Tokens: s.tokens, Hosts: c.listAllowedHosts()}); err != nil {
		return err
	}

	if c.getStore().Shared() {
		// Without Pebble's caches the live heap is so small that, at the default GC percent,
		// garbage collection takes a fifth of the CPU.
		startGCTuner()
	}
	clusterConfig := cluster.Config{Listening: s.grpcListeners[0].Addr(), Advertise: c.Advertise, TLS: s.tlsConfig}
	n, err := boot.Start(ctx, c.getStore(), config, clusterConfig)
	if err != nil {
		return err
	}
	return s.serveNode(ctx, n)
}

// listAllowedHosts returns the Host values, besides localhost and IP addresses, that a server without tokens accepts:
// the host of --http and, with --insecure-no-token, the machine's host name, which a container network resolves.
func (c *serveCommand) listAllowedHosts() (hosts []string) {
	if host, _, _ := net.SplitHostPort(c.HTTP); host != "" {
		hosts = append(hosts, host)
	}
	if hostname, _ := os.Hostname(); hostname != "" && c.InsecureNoToken {
		hosts = append(hosts, hostname)
	}
	return hosts
}

// apiServers holds the listeners and the security settings of the gRPC and HTTP servers.
type apiServers struct {
	log           *slog.Logger
	tokens        *auth.Tokens
	guard         *httpguard.Guard
	tlsConfig     *tls.Config // nil for plain text
	grpcListeners listenerGroup
	httpListeners listenerGroup
}

// serveNode serves n until ctx is canceled or a listener fails, and then stops n and both servers.
func (s *apiServers) serveNode(ctx context.Context, n *node.Node) error {
	grpcServer := grpcapi.NewServer(n, s.tokens, s.tlsConfig)
	httpServer := &http.Server{
		Handler:           httpapi.NewHandler(n, s.guard, dashboard.New(n, s.guard)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	serveErrors := make(chan error, len(s.grpcListeners)+len(s.httpListeners))
	for _, listener := range s.grpcListeners {
		go func() { serveErrors <- grpcServer.Serve(listener) }()
	}
	for _, listener := range s.httpListeners {
		if s.tlsConfig != nil {
			listener = tls.NewListener(listener, s.tlsConfig)
		}
		go func() { serveErrors <- httpServer.Serve(listener) }()
	}
	s.log.Info("serving",
		"grpc", s.grpcListeners[0].Addr().String(),
		"http", s.httpListeners[0].Addr().String(),
		"version", getVersion())

	var cause error
	select {
	case <-ctx.Done():
	case err := <-serveErrors:
		cause = fmt.Errorf("serving: %w", err)
	}
	s.log.Info("stopping")
	return errors.Join(cause, grpcapi.Stop(n, grpcServer), stopHTTP(httpServer))
}

// stopHTTP must run after the node has stopped, which completes every request in progress.
func stopHTTP(server *http.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), grpcapi.CloseGrace)
	defer cancel()
	_ = server.Shutdown(ctx) // on a timeout, Close drops the clients that have not read their response
	return server.Close()
}
