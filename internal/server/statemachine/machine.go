// Package statemachine is the deterministic core of the engine. It takes stored records and a command, and
// produces writes, tasks and replies. It has no goroutine, clock or I/O of its own: time and randomness are
// inputs, and no observable order depends on map iteration.
//
// The result of a command is visible to the next command immediately, but is durable only after the writes of the
// next [Machine.Flush] are committed. The caller must withhold replies until then.
//
// Subpackage kv has the key layout and the write buffer, records has the stored runs and entities, and query has
// the read-only listings.
package statemachine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Config holds the settings of a Machine.
type Config struct {
	Limits protocol.Limits
	// DedupWindow is the lifetime of a deduplication record.
	DedupWindow time.Duration
	// FailedSignalRetention is the lifetime of a failed signal's record.
	FailedSignalRetention time.Duration
	// CacheBytes limits the memory of the decoded runs and entities.
	CacheBytes int
	// Seed seeds the generator of ids. It must never repeat on one store.
	Seed [32]byte
	// Counters receives the metrics, and may outlive the Machine. Nil disables them.
	Counters HubCounters
}

// Ref identifies a run or an entity.
type Ref = kv.Ref

// Queue identifies a task queue.
type Queue = kv.Queue

// Effects holds the output of commands other than their writes and their own replies.
type Effects struct {
	// Ready holds the new tasks, in sequence number order.
	Ready []*protocol.Task
	// StatusChanges holds the runs that started or finished.
	StatusChanges []StatusChange
	// Outcomes holds the results of clients' calls on entities.
	Outcomes []Outcome
	// Warnings describes dropped work that has no caller to receive an error.
	Warnings []Warning
}

// Warning is a log message about a run or an entity.
type Warning struct {
	Ref
	Text string
}

// Machine is the state machine of a store, or of the assigned partitions of a shared store. It is not safe for
// concurrent use, and every call must run under [kv.Guard].
type Machine struct {
	config     Config
	assignment PartitionAssignment
	db         *kv.Buffer
	cache      cache
	timers     timerState
	random     *rand.ChaCha8

	workers     Workers
	batchLimits *protocol.BatchLimits // shared by all batches

	now          time.Time
	nowTimestamp *timestamppb.Timestamp // now, shared by all events with that timestamp

	seq, savedSeq        uint64              // the sequence number of tasks, timers and outbox messages
	localMessages        []*protocol.Message // sent between local partitions, and not yet received
	newDeduplicationKeys [][]byte            // keys written since the last flush
	lastExpiry           int64               // the latest expiry among newDeduplicationKeys
	effects              Effects

	outbox        []storage.Write // since the last flush
	outboxBytes   int
	outboxCursors []uint64 // for each sender epoch, the last received sequence number; ascending
	catchingUp    bool

	// The rate limiters that granted permits since the last flush, and in the flush before it.
	unflushedPermits, inFlightPermits []firstPermit
}

// New returns a Machine over reader. It reads only the sequence counter and the first timer. The caller must call
// [Machine.CatchUp] next.
func New(reader storage.Reader, assignment PartitionAssignment, config Config) *Machine {
	m := &Machine{
		config:      config,
		cache:       newCache(),
		random:      rand.NewChaCha8(config.Seed),
		batchLimits: config.Limits.ForBatch(),
	}
	m.ApplyAssignment(reader, assignment)
	return m
}

// SetTime sets the time of the following commands.
func (m *Machine) SetTime(now time.Time) {
	m.now, m.nowTimestamp = now.Round(0), timestamppb.New(now)
}

// DrainMessages completes the last command by delivering the local messages that it sent. It then passes the
// effects to use, which must not retain the slices.
func (m *Machine) DrainMessages(use func(*Effects)) {
	for i := 0; i < len(m.localMessages); i++ {
		m.receiveMessage(m.localMessages[i])
	}
	m.localMessages = clearSlice(m.localMessages)

	e := &m.effects
	use(e)
	*e = Effects{
		Ready:         clearSlice(e.Ready),
		StatusChanges: clearSlice(e.StatusChanges),
		Outcomes:      clearSlice(e.Outcomes),
		Warnings:      clearSlice(e.Warnings),
	}
	m.cache.trim(m, m.config.CacheBytes)
}

// UnflushedBytes returns the approximate size of the next Flush.
func (m *Machine) UnflushedBytes() int { return m.db.UnsealedBytes() + m.outboxBytes }

// Flush returns all writes since the last Flush, merged and unordered. The caller must commit them before the next
// Flush, or discard the Machine.
func (m *Machine) Flush() []storage.Write {
	m.cache.saveAll(m)
	m.scheduleDeduplicationExpiry()
	m.unflushedPermits, m.inFlightPermits = clearSlice(m.inFlightPermits), m.unflushedPermits
	if m.seq != m.savedSeq && !m.assignment.IsShared() {
		m.db.Put(storage.CounterKey, kv.AppendNumber(nil, m.seq))
		m.savedSeq = m.seq
	}
	writes := append(m.db.Seal(), m.outbox...)
	m.outbox = clearSlice(m.outbox)
	m.outboxBytes = 0
	if m.assignment.IsShared() {
		kv.Must(AssignPartitions(writes, m.assignment.Partitions))
	}
	return writes
}

// NextRandom returns a random number.
func (m *Machine) NextRandom() uint64 { return m.random.Uint64() }

func (m *Machine) nextSeq() uint64 {
	if m.seq++; m.assignment.IsShared() && getEpoch(m.seq) != m.assignment.Epoch {
		kv.Must(errors.New("sequence numbers of the epoch are exhausted")) // the reload acquires a new epoch
	}
	return m.seq
}

func (m *Machine) addWarning(ref Ref, format string, args ...any) {
	m.effects.Warnings = append(m.effects.Warnings, Warning{Ref: ref, Text: fmt.Sprintf(format, args...)})
}

func clearSlice[T any](s []T) []T {
	clear(s)
	return s[:0]
}
