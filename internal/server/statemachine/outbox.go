package statemachine

import (
	"cmp"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// A message for another node goes through the outbox table: the sender's commit writes it, and the receiver's
// commit deletes it. Its key is a sequence number of the sender. These increase even when a partition changes its
// owner, so one scan returns the messages between any two partitions in order.

var outboxLimit = kv.Limit{Rows: 4096, Bytes: 4 << 20}

// writeToOutbox bypasses the write buffer, where the scans of this Machine would find the message.
func (m *Machine) writeToOutbox(message *protocol.Message) {
	write := storage.Write{Key: kv.OutboxKey(m.nextSeq()), Value: kv.Encode(message), New: true}
	m.outbox = append(m.outbox, write)
	m.outboxBytes += len(write.Key) + len(write.Value)
}

// ReceiveOutboxMessages applies one page of the messages from other nodes, and reports whether more remain.
func (m *Machine) ReceiveOutboxMessages() (more bool) {
	r := kv.PrefixRange(kv.OutboxTable.Prefix())
	for _, cursor := range m.outboxCursors {
		r.Skip = append(r.Skip, kv.KeyRange(kv.OutboxKey(getEpoch(cursor)<<storage.EpochShift), kv.OutboxKey(cursor+1)))
	}
	rows, complete := m.db.Scan(r, outboxLimit)
	for _, row := range rows {
		m.db.Delete(row.Key)
		message := kv.Decode[protocol.Message](row.Value)
		m.prefetchTarget(Ref{Hub: message.Hub, ID: message.Target})
		m.localMessages = append(m.localMessages, message)
		m.advanceOutboxCursor(kv.ParseNumber([]byte(row.Key[1:])))
	}
	return !complete
}

func getEpoch(seq uint64) uint64 { return seq >> storage.EpochShift }

// advanceOutboxCursor records that all messages of a sender up to seq were received. The commits of a sender are
// sequential, so no lower number can appear later.
func (m *Machine) advanceOutboxCursor(seq uint64) {
	const maxCursors = 64
	i, known := slices.BinarySearchFunc(
		m.outboxCursors,
		seq,
		func(a, b uint64) int { return cmp.Compare(getEpoch(a), getEpoch(b)) },
	)
	if known {
		m.outboxCursors[i] = seq
	} else if m.outboxCursors = slices.Insert(m.outboxCursors, i, seq); len(m.outboxCursors) > maxCursors {
		m.outboxCursors = m.outboxCursors[1:]
	}
}

// CatchUp must follow New and ApplyAssignment before any command. While it returns true, the caller must call
// DrainMessages, commit, and call it again. The outbox may hold messages between two partitions that now share
// this node, which a local message would overtake.
func (m *Machine) CatchUp() (more bool) {
	if m.catchingUp = m.ReceiveOutboxMessages(); !m.catchingUp {
		m.beginMigration()
	}
	return m.catchingUp
}
