package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/transport"
)

// The unary methods of perdure.Peer, for transport.Peer.Call.
const (
	callMethod     = services.Peer_Call_FullMethodName
	notifyMethod   = services.Peer_Notify_FullMethodName
	overviewMethod = services.Peer_Overview_FullMethodName
)

// Register adds the peer service to server, whose interceptors must convert errors with transport.ToStatus.
func (c *Cluster) Register(server grpc.ServiceRegistrar) {
	services.RegisterPeerServer(transport.RequireAuthentication(server, c.authenticatePeer), &peerService{cluster: c})
}

// peerTokenFormat holds the sender's incarnation, the receiver's, and an HMAC of both.
const peerTokenFormat = "%d.%d.%x"

// buildPeerToken returns the token for calls from one incarnation to another. It proves
// knowledge of the store's secret without sending it, and is valid only for that pair.
func (c *Cluster) buildPeerToken(from, to uint64) string {
	mac := hmac.New(sha256.New, c.store.Secret())
	_, _ = fmt.Fprint(mac, from, to) // a hash never fails
	return fmt.Sprintf(peerTokenFormat, from, to, mac.Sum(nil))
}

// peerIdentity is the authenticated sender of a peer call.
type peerIdentity struct {
	// origin holds the hub, and the incarnation of this node that the call addresses.
	origin            eventloop.Origin
	senderIncarnation uint64
}

func (c *Cluster) authenticatePeer(ctx context.Context) (peerIdentity, error) {
	token := strings.TrimPrefix(transport.GetHeader(ctx, protocol.TokenHeader), "Bearer ")
	var from, to uint64
	_, _ = fmt.Sscanf(token, peerTokenFormat, &from, &to, new([]byte)) // a malformed token fails the comparison
	if !hmac.Equal([]byte(token), []byte(c.buildPeerToken(from, to))) {
		return peerIdentity{}, protocol.NewError(protocol.CodeUnauthenticated,
			"invalid peer token: only nodes of the same store can call this service")
	}
	origin := eventloop.Origin{Hub: transport.GetHeader(ctx, protocol.PeerHubHeader), Incarnation: to}
	return peerIdentity{origin: origin, senderIncarnation: from}, nil
}

// peerService implements perdure.Peer, which internal/protocol/services/peer.proto documents.
type peerService struct {
	// Opting out of the default implementations makes a declared method without a handler a compile error.
	services.UnsafePeerServer
	cluster *Cluster
}

// findSender rejects a sender whose lease has expired, since the requests that it forwards may be stale.
func (s *peerService) findSender(ctx context.Context, incarnation uint64) (*peer, error) {
	if sender := s.cluster.refreshView(ctx, incarnation).peers[incarnation]; sender != nil {
		return sender, nil
	}
	return nil, eventloop.ErrMoved
}

func (s *peerService) Call(ctx context.Context, batch *protocol.Requests) (*protocol.Replies, error) {
	identity := transport.GetIdentity[peerIdentity](ctx)
	if _, err := s.findSender(ctx, identity.senderIncarnation); err != nil {
		return nil, err
	}
	replies, err := s.cluster.callLocal(ctx, identity.origin, batch.Requests)
	return &protocol.Replies{Replies: replies}, err
}

func (s *peerService) Notify(ctx context.Context, notification *protocol.PeerNotification) (*emptypb.Empty, error) {
	identity := transport.GetIdentity[peerIdentity](ctx)
	if identity.origin.Incarnation != s.cluster.view.Load().self.Incarnation {
		return nil, protocol.NewError(protocol.CodeUnavailable, "the addressed incarnation no longer runs at this address")
	}
	if notification.OutboxChanged {
		s.cluster.eventLoop.Enqueue(eventloop.Command{OutboxChanged: true})
	}
	if notification.MembersChanged {
		s.cluster.requestHeartbeat()
	}
	return new(emptypb.Empty), nil
}

func (s *peerService) Overview(ctx context.Context, hub *wrapperspb.StringValue) (*wrapperspb.BytesValue, error) {
	overview, err := s.cluster.eventLoop.Overview(ctx, hub.Value)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(overview)
	return wrapperspb.Bytes(encoded), err
}

// Connect ends the stream when the sender's incarnation ends, so that the tasks
// that were dispatched to the workers of an unresponsive node are redelivered.
func (s *peerService) Connect(stream services.Peer_ConnectServer) error {
	identity := transport.GetIdentity[peerIdentity](stream.Context())
	sender, err := s.findSender(stream.Context(), identity.senderIncarnation)
	if err != nil {
		return err
	}
	session := eventloop.NewSession(sender.ctx, identity.origin, s.cluster.eventLoop.Connect)
	defer context.AfterFunc(sender.ctx, session.Close)() // the stream may be blocked in a send
	return transport.ServeStream(stream, session)
}
