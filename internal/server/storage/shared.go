package storage

import (
	"context"
	"errors"
	"time"
)

// The key prefixes of the partitioned tables. A shared store has the same keys as any other store, and every node can
// read all of them. A node finds its own work in these three tables, whose rows have a partition number.
const (
	TaskTable   = 'w'
	TimerTable  = 't'
	OutboxTable = 'o'
)

// IsPartitioned reports whether key is in the task, timer or outbox table.
func IsPartitioned(key string) bool {
	return key != "" && (key[0] == TaskTable || key[0] == TimerTable || key[0] == OutboxTable)
}

// CounterKey holds, as a big-endian uint64, the highest sequence number that tasks, timers and outbox messages may have
// used. Each [Shared.Claim] advances it to the last number of a new epoch. The epoch of a sequence number is number >>
// EpochShift.
const (
	CounterKey = "n"
	EpochShift = 40
)

// The number of partitions is chosen when a shared store is created.
const (
	DefaultPartitions = 64
	MaxPartitions     = 1024
)

// MaxKeyBytes is the longest key that a PostgreSQL index accepts if the key is incompressible.
const MaxKeyBytes = 2692

// LeaseTime is the time after a claim or renewal at which a member's lease expires, by the store's clock.
const LeaseTime = 5 * time.Second

// ErrFenced is the error for a commit with a stale epoch, or a claim with a stale incarnation.
var ErrFenced = errors.New("this node's lease has ended")

// Shared is a store that several nodes use concurrently, and their only coordinator. A write becomes visible only when
// it is durable.
type Shared interface {
	// Reader and Prefetcher cover every partition.
	Reader
	Prefetcher

	// Partitions returns the partition count.
	Partitions() int
	// Secret returns random bytes that were generated when the store was created.
	Secret() []byte
	// LocalHost returns the IP address by which this process reaches the store, or a loopback address.
	LocalHost() string

	// Claim inserts or replaces the member named m.Name, with a new epoch and a full lease. The member gets those of
	// m.Partitions that no other member owns, and loses all others. If m.Incarnation is 0, it is set to the new epoch.
	// Otherwise it must equal the stored incarnation, or the error is [ErrFenced].
	//
	// After Claim returns, no commit can succeed with an earlier epoch of this member or of a partition's previous
	// owner.
	Claim(ctx context.Context, m Member) (Member, error)
	// Renew extends the lease of the named member if it exists, removes the members whose leases have expired, and
	// returns the rest. A frozen member cannot block it for long.
	Renew(ctx context.Context, name string) (Membership, error)
	// RemoveMember removes the named member, if it exists, which frees its partitions.
	RemoveMember(ctx context.Context, name string) error

	// Leased returns a view of the store for m, a result of Claim. It does no I/O. The view implements [Prefetcher],
	// and its scans return partitioned keys only from m.Partitions. Its commits, even empty ones, fail with [ErrFenced]
	// unless m.Epoch is still the member's epoch. Its calls fail after ctx is done. Closing the view leaves the shared
	// store open.
	Leased(ctx context.Context, m Member) Store

	Close() error
}

// Member is a node's entry in the cluster membership.
type Member struct {
	// Name is unique to one process lifetime.
	Name string
	// Address is the node's address for its peers, and Host is its host name.
	Address, Host string
	// Certificate is the SHA-256 hash of the certificate that it serves, or empty without TLS.
	Certificate []byte
	// Incarnation is the epoch in which the node last reloaded its in-memory state. Epoch is the fencing token of its
	// latest claim.
	Incarnation, Epoch uint64
	// Partitions is in ascending order.
	Partitions []int
}

// Membership is a snapshot of the members, sorted by name, at the time Now on the store's clock.
type Membership struct {
	Now     time.Time
	Members []Member
}

// Prefetcher is a store for which each read is a round trip.
type Prefetcher interface {
	// Prefetch reads keys in one batch and calls visit for each, with found false if the key is absent. It skips keys
	// whose values exceed [PrefetchBytes]. No key may be partitioned; see [IsPartitioned]. The caller may retain the
	// values.
	Prefetch(keys []string, visit func(key string, value []byte, found bool)) error
}

// PrefetchBytes is the maximum size of a prefetched value. A larger value is read in its own round trip.
const PrefetchBytes = 16 << 10
