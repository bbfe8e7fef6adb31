// Package postgres implements a shared store in the schema "perdure" of a PostgreSQL database, version 14 or newer.
//
// Each call is one round trip and leaves no session state, so it works behind a pooler in transaction mode.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var errClosed = errors.New("store is closed")

// Store implements [storage.Shared].
type Store struct {
	name         string
	meta         meta
	localHost    string
	upgradedFrom int

	// Separate pools ensure that reads never delay a commit, and that neither delays a lease renewal.
	reads, writes, renewals *pgxpool.Pool
	vacuum                  vacuumState

	closed       atomic.Bool
	openCtx      context.Context
	cancelCalls  context.CancelCauseFunc
	closeSockets context.CancelFunc
}

var _ storage.Shared = (*Store)(nil)

// Open opens the store in the database at url, and creates it if there is none. If partitions is 0, it accepts the
// stored partition count, and creates a store with [storage.DefaultPartitions]. ctx applies only to Open. It upgrades a
// store of an older format, which fences every node of that format.
//
// The URL parameter pool_max_conns limits the connections for reads; the default is 8. Commits and renewals use up to 6
// more.
func Open(ctx context.Context, url string, partitions int) (*Store, error) {
	s := &Store{name: Redact(url), localHost: "127.0.0.1"}
	config, err := parseURL(url)
	if err == nil {
		err = s.prepareSchema(ctx, config, partitions)
	}
	if err == nil {
		err = s.startPools(config)
	}
	if err != nil {
		return nil, wrapError(s.name, err)
	}
	return s, nil
}

func (s *Store) startPools(config *pgxpool.Config) error {
	var socketsCtx context.Context
	socketsCtx, s.closeSockets = context.WithCancel(context.Background())
	s.openCtx, s.cancelCalls = context.WithCancelCause(context.Background())
	config.ConnConfig.DialFunc = bindDialer(socketsCtx, config.ConnConfig.DialFunc)
	pool := func(size int32) (*pgxpool.Pool, error) {
		sized := config.Copy()
		sized.MaxConns = size
		sized.MinConns = min(size, config.MinConns)
		sized.MinIdleConns = min(size, config.MinIdleConns)
		return pgxpool.NewWithConfig(s.openCtx, sized)
	}
	var errs [3]error
	s.reads, errs[0] = pool(config.MaxConns)
	s.writes, errs[1] = pool(4)
	s.renewals, errs[2] = pool(2)
	return errors.Join(errs[:]...)
}

// Partitions returns the partition count.
func (s *Store) Partitions() int { return s.meta.partitions }

// Secret returns random bytes that were generated when the store was created.
func (s *Store) Secret() []byte { return s.meta.secret }

// LocalHost returns the IP address from which Open reached the database, or a loopback address.
func (s *Store) LocalHost() string { return s.localHost }

// Close cancels all calls. It waits neither for an unreachable server nor for a scan's visit function.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return wrapError(s.name, errClosed)
	}
	s.cancelCalls(errClosed)
	defer s.closeSockets()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, pool := range []*pgxpool.Pool{s.renewals, s.writes, s.reads} {
			pool.Close()
		}
	}()
	select {
	case <-done:
	case <-time.After(200 * time.Millisecond):
	}
	return nil
}

func wrapError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", name, err)
}

// bindDialer returns a dialer whose connections are closed when ctx is done.
func bindDialer(ctx context.Context, dial pgconn.DialFunc) pgconn.DialFunc {
	return func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(dialCtx, network, address)
		if err != nil {
			return nil, err
		}
		return &boundConn{Conn: conn, unregister: context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
	}
}

type boundConn struct {
	net.Conn
	unregister func() bool
}

func (s *boundConn) Close() error {
	s.unregister()
	return s.Conn.Close()
}
