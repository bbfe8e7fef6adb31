package transport

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
)

// Peer is one node's connection to another.
type Peer struct {
	client *grpc.ClientConn
	err    error // why client could not be created
}

// NewPeer connects on first use, and disconnects when ctx ends.
func NewPeer(ctx context.Context, target Target) *Peer {
	client, err := newClient(target)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = client.Close() }) // fails only when it is closed already
	}
	return &Peer{client: client, err: err}
}

// WaitReady waits up to timeout for a connection, and reports whether there is one.
func (p *Peer) WaitReady(ctx context.Context, timeout time.Duration) bool {
	if p.err != nil {
		return false
	}
	state := p.client.GetState()
	if state == connectivity.Ready {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	p.client.Connect()
	for state != connectivity.Ready && p.client.WaitForStateChange(ctx, state) {
		state = p.client.GetState()
	}
	return state == connectivity.Ready
}

// Call invokes a unary method of perdure.Peer. method is one of the Peer_*_FullMethodName constants of package services.
func (p *Peer) Call(ctx context.Context, method, hub string, request, response any) error {
	if p.err != nil {
		return p.err
	}
	return p.client.Invoke(withHub(ctx, hub), method, request, response)
}

// PeerPipe is a pipe to another node's own partitions.
type PeerPipe interface {
	Pipe
	// Finish half-closes the pipe; no Send may follow. The other end closes once it has received all requests.
	Finish()
}

// Open opens a peer stream, which closes when ctx ends.
func (p *Peer) Open(ctx context.Context, hub string) (PeerPipe, error) {
	if p.err != nil {
		return nil, p.err
	}
	pipe, err := openPipe(withHub(ctx, hub), services.NewPeerClient(p.client).Connect)
	if err == nil {
		context.AfterFunc(ctx, pipe.Close)
	}
	return pipe, err
}

func withHub(ctx context.Context, hub string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(protocol.PeerHubHeader, hub))
}
