// Package grpcapi is the engine's gRPC server. It implements the batched stream, backups and health
// checks, and mounts the Durable Task service of package durabletask and the cluster's peer service.
package grpcapi

import (
	"context"
	"crypto/tls"
	"math"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/api/admission"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/durabletask"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

// NewServer returns a server for n. With a nil tlsConfig it serves plaintext.
func NewServer(n *node.Node, tokens *auth.Tokens, tlsConfig *tls.Config) *grpc.Server {
	server := NewPeerServer(n, tlsConfig)
	registrar := transport.RequireAuthentication(server, func(ctx context.Context) (admission.Caller, error) {
		return authenticate(ctx, tokens)
	})
	services.RegisterTaskHubSidecarServiceServer(registrar, durabletask.NewService(n))
	services.RegisterLinkServer(registrar, &linkService{node: n})
	return server
}

// authenticate identifies the caller. For a backup it also rejects a token that is limited to one hub,
// whichever hub the call names.
func authenticate(ctx context.Context, tokens *auth.Tokens) (admission.Caller, error) {
	caller, err := admission.Authenticate(ctx, tokens)
	isLimited := caller.Grant.Hub != "" || protocol.GetCode(err) == protocol.CodePermissionDenied
	if method, _ := grpc.Method(ctx); isLimited && method == services.Link_Backup_FullMethodName {
		return admission.Caller{}, errBackupNeedsAllHubs
	}
	return caller, err
}

// NewPeerServer returns a server that serves only the other nodes of n's cluster, and health checks.
func NewPeerServer(n *node.Node, tlsConfig *tls.Config) *grpc.Server {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(transport.Codec{ValidateUTF8: true}),
		grpc.UnaryInterceptor(transport.ConvertUnaryHandlerError),
		grpc.StreamInterceptor(transport.ConvertStreamHandlerError),
		grpc.MaxRecvMsgSize(getMaxReceiveBytes(n.Limits().MessageBytes)),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(transport.WindowBytes),
		// Reused goroutines have grown their stacks already. Each call waits for a commit, so many are busy.
		grpc.NumStreamWorkers(uint32(64 * min(runtime.GOMAXPROCS(0), 4))),
		// Keepalives detect a worker whose host has failed, so that its tasks are redelivered.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if tlsConfig != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(tlsConfig)))
	}
	server := grpc.NewServer(options...)
	n.RegisterPeerService(server)
	healthpb.RegisterHealthServer(server, healthService{node: n})
	return server
}

// On a stop, workers get drainTimeout to report results, and then callers get CloseGrace to receive their replies.
const (
	drainTimeout = 2 * time.Second
	CloseGrace   = time.Second
)

// Stop drains and closes n, and then stops server gracefully.
func Stop(n *node.Node, server *grpc.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	n.Drain(ctx)
	err := n.Close()
	defer time.AfterFunc(CloseGrace, server.Stop).Stop()
	server.GracefulStop()
	return err
}

// streamWindowBytes is the flow-control window of a stream: the server memory that one can fill with unread data.
const streamWindowBytes = 2 << 20

// getMaxReceiveBytes returns a gRPC limit well above messageBytes, the documented one. gRPC rejects
// a larger message unread, but an oversized task result must be decoded to find the task to fail.
func getMaxReceiveBytes(messageBytes int) int {
	return min(max(4*messageBytes, 256<<20), math.MaxInt32)
}
