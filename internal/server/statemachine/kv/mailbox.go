package kv

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Mailbox is a durable FIFO queue with one record per message, so that a push takes constant time. The messages at
// the front are cached.
type Mailbox[T any, P RecordPointer[T]] struct {
	table   Table
	owner   Ref
	numbers *protocol.SequenceRange // part of the owner's record

	front      []cachedMessage[P] // from the head on, without gaps
	frontBytes int
}

type cachedMessage[P any] struct {
	message P
	bytes   int
}

// Beyond mailboxFrontBytes, new messages are not cached.
const mailboxFrontBytes = 256 << 10

// MessageOverheadBytes is the estimated size of the structs of a decoded message.
const MessageOverheadBytes = 256

// OpenMailbox returns the mailbox of owner in t. It allocates *span if that is nil, and updates it on every change.
func OpenMailbox[T any, P RecordPointer[T]](t Table, owner Ref, span **protocol.SequenceRange) Mailbox[T, P] {
	if *span == nil {
		*span = new(protocol.SequenceRange)
	}
	return Mailbox[T, P]{table: t, owner: owner, numbers: *span}
}

// Len returns the number of messages.
func (b *Mailbox[T, P]) Len() int { return CountMessages(b.numbers) }

// EstimateBytes returns the approximate memory of the cached messages.
func (b *Mailbox[T, P]) EstimateBytes() int { return b.frontBytes + len(b.front)*MessageOverheadBytes }

// Push appends message.
func (b *Mailbox[T, P]) Push(db *Buffer, message P) {
	data := Encode(message)
	db.Insert(b.table.NumberedKey(b.owner, b.numbers.Tail), data)
	if len(b.front) == b.Len() && b.frontBytes < mailboxFrontBytes {
		b.cacheMessage(message, len(data))
	}
	b.numbers.Tail++
}

// PushFront inserts messages before all others. The head number must be at least len(messages).
func (b *Mailbox[T, P]) PushFront(db *Buffer, messages []P) {
	rest := b.front
	b.front = make([]cachedMessage[P], 0, len(messages)+len(rest))
	b.numbers.Head -= uint64(len(messages))
	for i, message := range messages {
		data := Encode(message)
		db.Insert(b.table.NumberedKey(b.owner, b.numbers.Head+uint64(i)), data)
		b.cacheMessage(message, len(data))
	}
	b.front = append(b.front, rest...)
}

func (b *Mailbox[T, P]) cacheMessage(message P, bytes int) {
	b.front = append(b.front, cachedMessage[P]{message: message, bytes: bytes})
	b.frontBytes += bytes
}

// At returns the i-th message from the head, and its encoded size.
func (b *Mailbox[T, P]) At(db *Buffer, i int) (P, int) {
	for len(b.front) <= i {
		next := b.numbers.Head + uint64(len(b.front))
		if db.CanPrefetch() && !db.isInMemory(b.table.NumberedKey(b.owner, next)) {
			db.PrefetchNumbered(b.table, b.owner, next, min(b.numbers.Tail, next+prefetchKeys/2))
		}
		key := b.table.NumberedKey(b.owner, next)
		data, found := db.Get(key)
		if !found {
			Must(fmt.Errorf("the message %q is missing", key))
		}
		b.cacheMessage(Decode[T, P](data), len(data))
	}
	return b.front[i].message, b.front[i].bytes
}

// Drop removes the first n messages.
func (b *Mailbox[T, P]) Drop(db *Buffer, n int) {
	for range n {
		db.Delete(b.table.NumberedKey(b.owner, b.numbers.Head))
		b.numbers.Head++
	}
	n = min(n, len(b.front))
	for _, l := range b.front[:n] {
		b.frontBytes -= l.bytes
	}
	if n == len(b.front) {
		clear(b.front)
		b.front = b.front[:0]
		return
	}
	clear(b.front[:n])
	b.front = b.front[n:]
}

// Pop removes the first message and returns it.
func (b *Mailbox[T, P]) Pop(db *Buffer) P {
	message, _ := b.At(db, 0)
	b.Drop(db, 1)
	return message
}

// ReadAll returns all messages without caching them. It skips deleted records, which a read of another node's
// mailbox can encounter.
func (b *Mailbox[T, P]) ReadAll(db *Buffer) (messages []P) {
	db.PrefetchNumbered(b.table, b.owner, b.numbers.Head, b.numbers.Tail)
	for number := b.numbers.Head; number != b.numbers.Tail; number++ {
		if message := P(new(T)); db.Read(b.table.NumberedKey(b.owner, number), message) {
			messages = append(messages, message)
		}
	}
	return messages
}

// RemoveIf removes the messages that match and returns them. The others keep their order.
func (b *Mailbox[T, P]) RemoveIf(db *Buffer, matches func(P) bool) (removed []P) {
	db.PrefetchNumbered(b.table, b.owner, b.numbers.Head, b.numbers.Tail)
	next := b.numbers.Head
	for number := b.numbers.Head; number != b.numbers.Tail; number++ {
		data, _ := db.Get(b.table.NumberedKey(b.owner, number))
		if message := Decode[T, P](data); matches(message) {
			removed = append(removed, message)
			continue
		}
		if next != number {
			db.Put(b.table.NumberedKey(b.owner, next), data)
		}
		next++
	}
	for ; b.numbers.Tail != next; b.numbers.Tail-- {
		db.Delete(b.table.NumberedKey(b.owner, b.numbers.Tail-1))
		b.front, b.frontBytes = nil, 0
	}
	return removed
}

// Scan returns the first messages that are still stored, up to limit. It tolerates concurrent changes of the
// mailbox.
func (b *Mailbox[T, P]) Scan(db *Buffer, limit Limit) (messages []P) {
	rows, _ := db.Scan(
		KeyRange(b.table.NumberedKey(b.owner, b.numbers.Head), b.table.NumberedKey(b.owner, b.numbers.Tail)),
		limit,
	)
	for _, row := range rows {
		messages = append(messages, Decode[T, P](row.Value))
	}
	return messages
}

// CountMessages returns the length of the mailbox with these numbers. It accepts nil.
func CountMessages(numbers *protocol.SequenceRange) int {
	return int(numbers.GetTail() - numbers.GetHead())
}
