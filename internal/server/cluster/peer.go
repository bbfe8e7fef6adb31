package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/transport"
)

// peer is the connection to one incarnation of another node.
type peer struct {
	incarnation uint64
	address     string
	conn        *transport.Peer
	// ctx is cancelled when the incarnation leaves the view, which ends all calls to and from the peer.
	ctx    context.Context
	cancel context.CancelFunc

	notifications  chan struct{}
	outboxChanged  atomic.Bool
	membersChanged atomic.Bool
}

func (c *Cluster) newPeer(m storage.Member) *peer {
	p := &peer{incarnation: m.Incarnation, address: m.Address, notifications: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancel(c.ctx)
	p.conn = transport.NewPeer(p.ctx, transport.Target{
		Address: m.Address,
		TLS:     newPinnedTLSConfig(m.Certificate),
		Token: func(context.Context) (string, error) {
			return c.buildPeerToken(c.view.Load().self.Incarnation, m.Incarnation), nil
		},
	})
	go c.runNotifier(p)
	return p
}

// newPinnedTLSConfig trusts only the certificate with this SHA-256 hash, and returns nil for an empty hash.
// The host name is not verified: a certificate is issued for the name that clients use, seldom for a node's address.
func newPinnedTLSConfig(hash []byte) *tls.Config {
	if len(hash) == 0 {
		return nil
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection is stricter
		VerifyConnection: func(s tls.ConnectionState) error {
			if presented := sha256.Sum256(s.PeerCertificates[0].Raw); !bytes.Equal(presented[:], hash) {
				return errors.New("peer certificate does not match the hash in its member record")
			}
			return nil
		},
	}
}

func (p *peer) notifyOutboxChanged() {
	p.outboxChanged.Store(true)
	p.wakeNotifier()
}

func (p *peer) notifyMembersChanged() {
	p.membersChanged.Store(true)
	p.wakeNotifier()
}

func (p *peer) wakeNotifier() {
	select {
	case p.notifications <- struct{}{}:
	default:
	}
}

// runNotifier keeps one notification in flight, and coalesces those that are requested meanwhile.
func (c *Cluster) runNotifier(p *peer) {
	// A crashed node is also unreachable, until its lease expires.
	const logAfter = storage.LeaseTime + 2*HeartbeatInterval
	var retry <-chan time.Time
	for failingSince, hasLogged := time.Now(), false; ; {
		select {
		case <-p.ctx.Done():
			return
		case <-p.notifications:
		case <-retry:
		}
		if retry == nil {
			failingSince = time.Now()
		}
		err := p.sendNotification(p.ctx, &protocol.PeerNotification{
			OutboxChanged:  p.outboxChanged.Swap(false),
			MembersChanged: p.membersChanged.Swap(false),
		})
		if err == nil {
			retry, hasLogged = nil, false
			continue
		}
		retry = time.After(HeartbeatInterval)
		if !hasLogged && time.Since(failingSince) > logAfter {
			c.log.Error("peer holds a lease but cannot be reached; check the address that it advertises",
				"address", p.address, "cause", err.Error())
			hasLogged = true
		}
	}
}

func (p *peer) sendNotification(ctx context.Context, notification *protocol.PeerNotification) error {
	ctx, cancel := context.WithTimeout(ctx, HeartbeatInterval)
	defer cancel()
	return p.conn.Call(ctx, notifyMethod, protocol.DefaultHub, notification, new(emptypb.Empty))
}

// announceDeparture lets peers take over immediately. Its short timeout bounds the wait for a frozen peer.
func (c *Cluster) announceDeparture(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	var senders sync.WaitGroup
	for _, p := range c.view.Load().peers {
		// A peer that misses the notification sees the change at its next heartbeat.
		senders.Go(func() { _ = p.sendNotification(ctx, &protocol.PeerNotification{MembersChanged: true}) })
	}
	senders.Wait()
}
