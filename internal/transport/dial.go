package transport

import (
	"context"
	"crypto/tls"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
)

// Target holds the settings of a connection to a server.
type Target struct {
	Address string // host:port
	Hub     string
	TLS     *tls.Config                           // nil for plaintext
	Token   func(context.Context) (string, error) // nil for none
	// DurableTaskOnly selects the Durable Task protocol even if the server supports the stream.
	DurableTaskOnly bool
}

// Dial connects over the stream if the server supports it, and otherwise over the Durable Task protocol.
func Dial(ctx context.Context, target Target) (Conn, error) {
	client, err := newClient(target)
	if err != nil {
		return nil, err
	}
	link := services.NewLinkClient(client)
	open := func(ctx context.Context, _ string) (Pipe, error) { return openPipe(ctx, link.Connect) }
	conn, err := NewStreamConn(ctx, open, target.Hub)
	switch supportsStream := err == nil; {
	case supportsStream && !target.DurableTaskOnly:
		return &clientOwningConn{Conn: conn, client: client}, nil
	case supportsStream:
		conn.Close()
		return &durableTaskConn{client: client, supportsExtensions: true, dedupWindow: conn.DedupWindow()}, nil
	case protocol.GetCode(err) == protocol.CodeUnimplemented || target.DurableTaskOnly:
		conn = &durableTaskConn{client: client}
		if _, err = conn.Do(ctx, protocol.NewHelloRequest()); err == nil {
			return conn, nil
		}
	}
	_ = client.Close()
	return nil, err
}

// clientOwningConn closes the gRPC client together with the Conn that uses it.
type clientOwningConn struct {
	Conn
	client *grpc.ClientConn
}

func (o *clientOwningConn) Close() {
	o.Conn.Close()
	_ = o.client.Close() // fails only when it is closed already
}

func newClient(target Target) (*grpc.ClientConn, error) {
	transportCredentials := insecure.NewCredentials()
	if target.TLS != nil {
		transportCredentials = credentials.NewTLS(target.TLS)
	}
	return grpc.NewClient("passthrough:///"+target.Address,
		grpc.WithTransportCredentials(transportCredentials),
		grpc.WithUnaryInterceptor(convertUnaryError),
		grpc.WithStreamInterceptor(convertStreamErrors),
		grpc.WithPerRPCCredentials(callCredentials(target)),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(WindowBytes),
		grpc.WithStaticConnWindowSize(WindowBytes),
		// gRPC's own back-off grows to two minutes, which would outlast most restarts.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: 20 * time.Second}),
	)
}

// callCredentials adds the hub and the token to the metadata of every call.
type callCredentials Target

func (c callCredentials) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	metadata := map[string]string{protocol.HubHeader: c.Hub}
	if c.Token != nil {
		token, err := c.Token(ctx)
		if err != nil {
			return nil, ToStatus(protocol.Errorf(protocol.CodeUnauthenticated, "getting a token: %v", err))
		}
		metadata[protocol.TokenHeader] = "Bearer " + token
	}
	return metadata, nil
}

func (callCredentials) RequireTransportSecurity() bool { return false }
