package pgtest

import (
	"context"
	"net"
	"net/url"
	"sync"
	"testing"
)

// ProxyConnection is a TCP proxy between clients and a database, which injects network faults.
type ProxyConnection struct {
	// URL is the database's URL through the proxy.
	URL string

	ctx    context.Context
	target string

	mu       sync.Mutex
	restored chan struct{} // closed by Restore; nil unless the network is partitioned
	trigger  *faultTrigger
}

// faultTrigger injects a fault into the next call of one of the store's SQL functions.
type faultTrigger struct {
	function string
	fault    fault
	fired    chan struct{}
}

type fault int

const (
	dropBefore fault = iota
	dropAfter
	stall
)

// StartProxy starts a loopback proxy for database, a URL from this package. It stops at test cleanup.
func StartProxy(t testing.TB, database string) *ProxyConnection {
	t.Helper()
	u, err := url.Parse(database)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context())) // cleanups still use it
	p := &ProxyConnection{ctx: ctx, target: u.Host}
	u.Host = listener.Addr().String()
	p.URL = u.String()

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(client) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// Cut partitions the network: no data passes, and neither side sees a connection close.
func (p *ProxyConnection) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restored == nil {
		p.restored = make(chan struct{})
	}
}

// Restore ends the partition. Data that was sent during it is delivered late, as with TCP.
func (p *ProxyConnection) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restored != nil {
		close(p.restored)
		p.restored = nil
	}
}

// DropBeforeCommit closes the connection of the next non-empty commit before the server receives it. The returned
// channel is closed when that happens.
func (p *ProxyConnection) DropBeforeCommit() <-chan struct{} {
	return p.setTrigger("commit", dropBefore)
}

// DropAfterCommit lets the server complete the next non-empty commit, and closes the connection in place of forwarding
// the response.
func (p *ProxyConnection) DropAfterCommit() <-chan struct{} { return p.setTrigger("commit", dropAfter) }

// StallIn forwards the next call of the SQL function "commit", "claim", "renew" or "expel", but never the end of its
// transaction. To the server, the client has frozen while sending.
func (p *ProxyConnection) StallIn(function string) <-chan struct{} {
	return p.setTrigger(function, stall)
}

func (p *ProxyConnection) setTrigger(function string, f fault) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger = &faultTrigger{function: function, fault: f, fired: make(chan struct{})}
	return p.trigger.fired
}

// waitUntilRestored blocks while the network is partitioned.
func (p *ProxyConnection) waitUntilRestored() {
	p.mu.Lock()
	restored := p.restored
	p.mu.Unlock()
	if restored != nil {
		select {
		case <-restored:
		case <-p.ctx.Done():
		}
	}
}
