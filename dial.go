package perdure

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/tracing"
	"github.com/perdure-dev/perdure/internal/transport"
)

// ClientOption changes a default of [Dial] or [Embed].
type ClientOption func(*clientConfig)

type clientConfig struct {
	transport.Target
	log    *slog.Logger
	tracer tracing.Tracer
}

func (c *clientConfig) applyOptions(options []ClientOption) {
	for _, option := range options {
		option(c)
	}
	c.Hub = cmp.Or(c.Hub, protocol.DefaultHub)
	c.log = cmp.Or(c.log, slog.Default())
}

// Hub selects the task hub, a namespace of runs, entities and workers. The default is "default".
func Hub(name string) ClientOption { return func(c *clientConfig) { c.Hub = name } }

// Logger sets the logger of the client's workers and their orchestrations. The default, also for nil, is
// slog.Default.
func Logger(log *slog.Logger) ClientOption { return func(c *clientConfig) { c.log = log } }

// Token sends a bearer token with every call. The default, also for an empty token, is to send none.
func Token(token string) ClientOption {
	return func(c *clientConfig) {
		if token != "" {
			c.Token = func(context.Context) (string, error) { return token, nil }
		}
	}
}

// TokenSource is like [Token], for tokens that expire, such as Azure's. source is called frequently, so it
// should cache the token.
func TokenSource(source func(context.Context) (string, error)) ClientOption {
	return func(c *clientConfig) { c.Token = source }
}

// TLS encrypts the connection with config. By default only an https:// endpoint is encrypted, and is verified
// with the system's root certificates.
func TLS(config *tls.Config) ClientOption { return func(c *clientConfig) { c.TLS = config } }

// StandardProtocol restricts the client to the Durable Task protocol, for example behind a proxy that forwards
// only those RPCs. By default the client uses Perdure's faster stream transport if the server has it.
func StandardProtocol() ClientOption { return func(c *clientConfig) { c.DurableTaskOnly = true } }

const dialTimeout = 20 * time.Second

// Dial connects to Perdure or another Durable Task server, and fails if the server is unreachable. After that
// the client reconnects automatically.
//
// endpoint is host:port, an http:// or https:// URL, or a connection string such as
// "Endpoint=http://localhost:4001;Authentication=None;TaskHub=default". Any other Authentication requires a
// [TokenSource].
func Dial(ctx context.Context, endpoint string, options ...ClientOption) (*Client, error) {
	parsed, err := transport.ParseEndpoint(endpoint)
	if err != nil {
		return nil, markInvalid(err)
	}
	config := clientConfig{Target: parsed.Target}
	config.applyOptions(options)
	if parsed.Authentication != "" && config.Token == nil {
		return nil, markInvalid(fmt.Errorf("the connection string has Authentication=%s, so Dial needs a TokenSource",
			parsed.Authentication))
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := transport.Dial(ctx, config.Target)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Address, toSDKError(err))
	}

	return &Client{conn: conn, log: config.log, tracer: config.tracer}, nil
}

// Engine is an engine in this process: an *engine.Engine.
type Engine interface {
	Link(ctx context.Context, hub string) (transport.Pipe, error)
}

// Embed connects to an engine in this process. It ignores all options except [Hub], [Logger] and [Tracing].
func Embed(engine Engine, options ...ClientOption) (*Client, error) {
	var config clientConfig
	config.applyOptions(options)
	conn, err := transport.NewStreamConn(context.Background(), engine.Link, config.Hub)
	if err != nil {
		return nil, toSDKError(err)
	}
	return &Client{conn: conn, log: config.log, tracer: config.tracer}, nil
}
