package engine

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
)

// Option changes a default of Open.
type Option func(*settings)

type settings struct {
	node.Config
	cluster ClusterConfig
}

// Logger sets the logger for warnings and errors, which never contain payloads. The default is slog.Default.
func Logger(log *slog.Logger) Option { return func(c *settings) { c.Log = log } }

// DedupWindow sets how long the engine deduplicates requests. A duplicate that arrives later applies again. The
// default, also for zero, is 24 hours.
func DedupWindow(d time.Duration) Option { return func(c *settings) { c.DedupWindow = d } }

// FailedSignalRetention sets how long a failed signal is stored and can be retried. The default, also for zero,
// is 14 days.
func FailedSignalRetention(d time.Duration) Option {
	return func(c *settings) { c.FailedSignalRetention = d }
}

// Retention sets how long finished runs are stored, by status. Zero stores them forever.
type Retention struct{ Completed, Failed, Terminated time.Duration }

// Retain purges finished runs in the background once their [Retention] has expired. By default nothing is
// purged.
func Retain(r Retention) Option {
	return func(c *settings) {
		c.Retain = map[protocol.OrchestrationStatus]time.Duration{}
		for status, retention := range map[protocol.OrchestrationStatus]time.Duration{
			protocol.OrchestrationStatus_COMPLETED:  r.Completed,
			protocol.OrchestrationStatus_FAILED:     r.Failed,
			protocol.OrchestrationStatus_TERMINATED: r.Terminated,
		} {
			if retention != 0 {
				c.Retain[status] = retention
			}
		}
	}
}

// Limits bounds what can be stored. A field that is zero keeps its default.
type Limits struct {
	// PayloadBytes bounds each input, output, event and entity state. The default is 4 MiB.
	PayloadBytes int
	// MessageBytes bounds one call, orchestration task or entity batch. The default is 64 MiB.
	MessageBytes int
	// HistoryBytes bounds the history of one execution. The default is 64 MiB.
	HistoryBytes int
	// InstanceIDChars bounds the id of a run. The default is 256.
	InstanceIDChars int
	// EntityIDChars bounds @name@key. The default is 100, as on Azure.
	EntityIDChars int
}

// Limit replaces the default limits.
func Limit(l Limits) Option { return func(c *settings) { c.Limits = protocol.Limits(l) } }

// ClusterConfig configures an engine on PostgreSQL. The zero value works for replicas that can reach each other
// on any port.
type ClusterConfig struct {
	// Listen is the host:port for requests from other nodes. It serves only peers that have the store's secret.
	// The default is a free port on the local address of this process's connection to the database.
	Listen string
	// Advertise is the host or host:port that other nodes connect to. The default is the Listen address.
	Advertise string
	// TLS encrypts that port, and nil leaves it unencrypted. It must contain exactly one certificate, which may
	// be self-signed and have any name.
	TLS *tls.Config
	// Partitions is fixed when the store is created, and is the maximum number of nodes that can share its load.
	// The default is 64.
	Partitions int
}

// Cluster configures how the engine connects to the other nodes of a PostgreSQL store.
func Cluster(config ClusterConfig) Option { return func(c *settings) { c.cluster = config } }
