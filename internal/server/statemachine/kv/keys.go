package kv

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Ref identifies a run or an entity.
type Ref struct{ Hub, ID string }

// Queue identifies a FIFO queue of ready tasks, which one set of workers can execute.
type Queue struct {
	Hub  string
	Kind protocol.Kind
	// Name is in lower case. For an entity, Version is the first operation of the batch.
	Name, Version string
}

// MaxSeq is above the sequence number of every task and timer.
const MaxSeq = 1<<64 - 1

// Table is the first byte of a key. A text component of a key is printable and ends with NUL. A number is eight
// bytes, big-endian, so that keys sort numerically.
type Table byte

// The tables, each with the components of its key and the type of its value.
const (
	RunTable        Table = 'i' // hub, id: Instance
	HistoryTable    Table = 'h' // hub, id, chunk number: HistoryChunk
	InboxTable      Table = 'm' // hub, id, number: HistoryEvent
	CreatedIndex    Table = 'c' // hub, status, creation time, id
	EndedIndex      Table = 'd' // hub, status, end time, id
	BacklogTable    Table = 'b' // hub, id, backlog, number: HistoryEvent
	ChildTable      Table = 'g' // hub, id, number: Child
	RewindPlanTable Table = 'v' // hub, id: RewindPlan

	EntityTable        Table = 'e' // hub, id: Entity
	StateTable         Table = 's' // hub, id: the state's text
	QueueTable         Table = 'q' // hub, id, number: Message
	HolderQueueTable   Table = 'l' // hub, id, number: Message
	StagedStateTable   Table = 'x' // hub, id: the state's text inside a transaction
	StagedMessageTable Table = 'u' // hub, id, number: Message
	FailedSignalTable  Table = 'f' // hub, id, number: FailedSignalRecord

	RateLimiterTable Table = 'k' // hub, name: RateLimiter
	PermitTable      Table = 'j' // hub, name, number: Permit

	TaskTable          Table = storage.TaskTable   // hub, kind, name, version, seq: Task
	ParkedTable        Table = 'p'                 // hub, target, seq: Task
	TimerTable         Table = storage.TimerTable  // seconds, nanoseconds, seq: Message
	OutboxTable        Table = storage.OutboxTable // seq: Message
	DeduplicationTable Table = 'r'                 // hub, request id, kind, target: DeduplicationRecord
)

// Most keys are built on the stack, with one allocation for the string.
const typicalKeyBytes = 128

func (t Table) appendTo(key []byte, texts ...string) []byte {
	key = append(key, byte(t))
	for _, text := range texts {
		key = append(append(key, text...), 0)
	}
	return key
}

// Prefix returns the common prefix of the keys that start with texts.
func (t Table) Prefix(texts ...string) string {
	return string(t.appendTo(make([]byte, 0, typicalKeyBytes), texts...))
}

// Key returns the key of ref, which is also the prefix of its numbered keys.
func (t Table) Key(ref Ref) string { return t.Prefix(ref.Hub, ref.ID) }

// NumberedKey returns the key of the record of ref with the number n.
func (t Table) NumberedKey(ref Ref, n uint64) string {
	return string(AppendNumber(t.appendTo(make([]byte, 0, typicalKeyBytes), ref.Hub, ref.ID), n))
}

// IndexKey returns the index key of a run. With an empty id it sorts before every run of that status and time.
func (t Table) IndexKey(ref Ref, status protocol.OrchestrationStatus, at int64) string {
	key := append(t.appendTo(make([]byte, 0, typicalKeyBytes), ref.Hub), byte(status))
	return string(append(AppendNumber(key, uint64(at)), ref.ID...))
}

// Key returns the key of the task of q with the sequence number seq.
func (q Queue) Key(seq uint64) string {
	key := TaskTable.appendTo(make([]byte, 0, typicalKeyBytes), q.Hub, string('0'+q.Kind), q.Name, q.Version)
	return string(AppendNumber(key, seq))
}

// NumberBytes is the size of an encoded number.
const NumberBytes = 8

// AppendNumber appends the encoding of n to key.
func AppendNumber(key []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(key, n) }

// ParseNumber decodes the number at the start of data.
func ParseNumber(data []byte) uint64 { return binary.BigEndian.Uint64(data) }

// PrefixRange covers the keys that start with prefix.
func PrefixRange(prefix string) storage.Range {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return storage.Range{Start: prefix, End: string(end)}
}

// NextKey returns the first key that sorts after key.
func NextKey(key string) string { return key + "\x00" }

// KeyRange returns the range [start, end).
func KeyRange(start, end string) storage.Range { return storage.Range{Start: start, End: end} }

// DeduplicationKey returns the key of a request's deduplication record. id precedes the target because the Go
// SDK's ids increase with time, which makes these writes appends.
func DeduplicationKey(ref Ref, kind protocol.DeduplicationKind, id uuid.UUID) string {
	key := append(DeduplicationTable.appendTo(make([]byte, 0, typicalKeyBytes), ref.Hub), id[:]...)
	return string(append(append(key, byte(kind)), ref.ID...))
}

// ParseDeduplicationTarget returns the id of the run or entity in a DeduplicationKey.
func ParseDeduplicationTarget(key []byte) string {
	_, rest, _ := bytes.Cut(key, []byte{0})
	return string(rest[len(uuid.UUID{})+1:])
}

// TimerKey returns the key of a timer. Timers with the same due time sort by seq.
func TimerKey(at time.Time, seq uint64) string {
	key := TimerTable.appendTo(make([]byte, 0, typicalKeyBytes))
	key = AppendNumber(AppendNumber(key, uint64(at.Unix())), uint64(at.Nanosecond()))
	return string(AppendNumber(key, seq))
}

// ParseTimerDue returns the due time in a TimerKey.
func ParseTimerDue(key string) time.Time {
	return time.Unix(int64(ParseNumber([]byte(key[1:9]))), int64(ParseNumber([]byte(key[9:17]))))
}

// OutboxKey returns the key of the outbox message with the sequence number seq.
func OutboxKey(seq uint64) string { return string(AppendNumber([]byte{byte(OutboxTable)}, seq)) }
