package cache

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

// ErrUnavailable is in every error that comes from Redis failing, or not answering in time.
var ErrUnavailable = errors.New("cache: Redis is unavailable")

// Config says where a cache keeps its entries. The zero value keeps them in process.
type Config struct {
	// URL names Redis or Valkey, such as redis://:password@host:6379/0, or rediss:// for TLS. A Cluster is
	// recognised from any of its nodes. For Sentinel, name a sentinel and add ?master_set=NAME.
	URL string
	// ReplicaURL, if set, takes the reads of keys not declared with [Primary]; the primary takes over
	// while it fails. For Sentinel and Cluster, repeat URL here.
	ReplicaURL string
	// TLS replaces the settings that a rediss:// URL implies, for a private authority or a client certificate.
	TLS *tls.Config
	// Timeout limits the wait for one reply from Redis. The default is 250 ms.
	Timeout time.Duration
	// Pause is the time for which a server is not called after three consecutive failures. The default is one
	// second.
	Pause time.Duration
	// Gather is the time for which a command may wait to be flushed together with others. 20 µs suits dozens of
	// concurrent callers, and slows down a few. The default, zero, flushes immediately.
	Gather time.Duration
	// MaxBytes bounds the entries in process, or with Redis the copies of [Tracked] keys from each
	// server. The default is 64 MiB.
	MaxBytes int
	// Log receives a line when Redis becomes unavailable or recovers. The default is [slog.Default].
	Log *slog.Logger
}

// Cache holds entries, which are read and written through a [Key]. It is safe for concurrent use.
type Cache struct {
	store         store
	inFlightLoads loadGroup

	hits, misses, loads, errors atomic.Uint64
}

// store holds encoded values under their full names.
//
// While a value is being loaded, its name holds a lease instead. Anything that removes or replaces the entry
// (another process, redis-cli or an eviction) therefore destroys the lease, and the load cannot store its value. A
// removal counter beside the entry would need the cooperation of all of those.
type store interface {
	get(ctx context.Context, name string, options keyOptions) (entry, error)
	getMany(ctx context.Context, names []string, options keyOptions) ([]entry, error)
	set(ctx context.Context, name, value string, ttl time.Duration, options keyOptions) error
	add(ctx context.Context, name, value string, ttl time.Duration) (bool, error)
	remove(ctx context.Context, names []string, options keyOptions) error
	// lease returns the value, or else the lease that all loads since the last removal share.
	lease(ctx context.Context, name string) (entry, error)
	// fill stores the value only if the name still holds this lease.
	fill(ctx context.Context, name, lease, value string, ttl time.Duration) error
	close()
}

// entry is what a name holds: a value, a lease or neither.
type entry struct {
	value, lease string
	found        bool
}

// Open returns a cache. It returns an error for an invalid setting or rejected credentials, but not if Redis is
// unreachable: the cache then connects later.
func Open(config Config) (*Cache, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, 250*time.Millisecond)
	config.Pause = cmp.Or(config.Pause, time.Second)
	config.MaxBytes = cmp.Or(config.MaxBytes, 64<<20)
	config.Log = cmp.Or(config.Log, slog.Default())

	c := new(Cache)
	if config.URL == "" {
		c.store = newMemory(config.MaxBytes)
		return c, nil
	}
	var err error
	if c.store, err = openRedis(config, &c.errors); err != nil {
		return nil, err
	}
	return c, nil
}

func (c Config) check() error {
	switch {
	case c.URL == "" && c.ReplicaURL != "":
		return errors.New("cache: ReplicaURL needs the primary in URL")
	case c.Timeout < 0:
		return fmt.Errorf("cache: Timeout is negative: %v", c.Timeout)
	case c.Pause < 0:
		return fmt.Errorf("cache: Pause is negative: %v", c.Pause)
	case c.Gather < 0:
		return fmt.Errorf("cache: Gather is negative: %v", c.Gather)
	case c.MaxBytes < 0:
		return fmt.Errorf("cache: MaxBytes is negative: %d", c.MaxBytes)
	}
	return nil
}

// Close releases the connections, or the entries in process.
func (c *Cache) Close() { c.store.close() }

// Stats counts what a cache has done since it was opened.
type Stats struct {
	// Hits and Misses count the reads that were answered.
	Hits, Misses uint64
	// Loads counts the calls of load functions.
	Loads uint64
	// Errors counts the calls to Redis that failed or were skipped in a pause, and the values that
	// could not be encoded or decoded, whether or not the caller saw an error.
	Errors uint64
}

// Stats returns the counts so far.
func (c *Cache) Stats() Stats {
	return Stats{Hits: c.hits.Load(), Misses: c.misses.Load(), Loads: c.loads.Load(), Errors: c.errors.Load()}
}
