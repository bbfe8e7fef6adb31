package node

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
)

const (
	defaultDedupWindow           = 24 * time.Hour
	defaultFailedSignalRetention = 14 * 24 * time.Hour
	defaultCacheBytes            = 32 << 20

	// A commit holds a few copies of a message, and must stay below the store's own limit.
	maxMessageBytes = 256 << 20
	maxHistoryBytes = 512 << 20
	// Times are stored in nanoseconds, which overflow in the year 2262.
	maxDuration = 100 * 365 * 24 * time.Hour
)

// Config holds the settings of a node. A zero field selects its default.
type Config struct {
	// Limits defaults, field by field, to protocol.DefaultLimits.
	Limits protocol.Limits
	// DedupWindow is how long a request id is deduplicated. The default is 24 hours.
	DedupWindow time.Duration
	// FailedSignalRetention is how long a failed signal is kept. The default is 14 days.
	FailedSignalRetention time.Duration
	// CacheBytes bounds the state machine's cache. The default is 32 MiB.
	CacheBytes int
	// Retain says how long finished runs are kept, by status. Runs with any other status are never purged.
	Retain map[protocol.OrchestrationStatus]time.Duration
	// Log defaults to slog.Default().
	Log *slog.Logger
}

func (c Config) withDefaults() Config {
	configured, defaults := c.Limits, protocol.DefaultLimits
	c.Limits = protocol.Limits{
		PayloadBytes:    cmp.Or(configured.PayloadBytes, defaults.PayloadBytes),
		MessageBytes:    cmp.Or(configured.MessageBytes, defaults.MessageBytes),
		HistoryBytes:    cmp.Or(configured.HistoryBytes, defaults.HistoryBytes),
		InstanceIDChars: cmp.Or(configured.InstanceIDChars, defaults.InstanceIDChars),
		EntityIDChars:   cmp.Or(configured.EntityIDChars, defaults.EntityIDChars),
	}
	c.DedupWindow = cmp.Or(c.DedupWindow, defaultDedupWindow)
	c.FailedSignalRetention = cmp.Or(c.FailedSignalRetention, defaultFailedSignalRetention)
	c.CacheBytes = cmp.Or(c.CacheBytes, defaultCacheBytes)
	c.Log = cmp.Or(c.Log, slog.Default())
	return c
}

func (c Config) toLoopConfig() eventloop.Config {
	return eventloop.Config{
		Limits:                c.Limits,
		DedupWindow:           c.DedupWindow,
		FailedSignalRetention: c.FailedSignalRetention,
		CacheBytes:            c.CacheBytes,
		Log:                   c.Log,
		Random:                rand.Reader,
	}
}

// Check returns an error for the first invalid setting. Call it before opening a store, so that nothing is created.
func (c Config) Check() error {
	c = c.withDefaults()
	l := c.Limits
	switch {
	case min(l.PayloadBytes, l.MessageBytes, l.HistoryBytes, l.InstanceIDChars, l.EntityIDChars) < 0:
		return fmt.Errorf("a limit cannot be negative, got %+v", l)
	case l.PayloadBytes > l.MessageBytes:
		return fmt.Errorf("the payload limit, %d bytes, is above the message limit, %d bytes",
			l.PayloadBytes, l.MessageBytes)
	case l.MessageBytes > maxMessageBytes || l.HistoryBytes > maxHistoryBytes:
		return fmt.Errorf("the message limit can be at most %d bytes, and the history limit %d",
			maxMessageBytes, maxHistoryBytes)
	case c.DedupWindow < 0 || c.DedupWindow > maxDuration:
		return fmt.Errorf("the dedup window must lie between zero and 100 years, got %v", c.DedupWindow)
	case c.FailedSignalRetention < 0 || c.FailedSignalRetention > maxDuration:
		return fmt.Errorf("the retention of failed signals must lie between zero and 100 years, got %v",
			c.FailedSignalRetention)
	}
	for status, retention := range c.Retain {
		if retention < 0 {
			return fmt.Errorf("the retention of %s runs cannot be negative, got %v", status, retention)
		}
	}
	return nil
}
