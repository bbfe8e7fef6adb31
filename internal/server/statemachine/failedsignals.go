package statemachine

import (
	"strconv"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

func init() {
	handlers.Register(handleRetrySignal)
	handlers.Register(handleDiscardSignal)
}

func handleRetrySignal(c command, call *protocol.Request_RetrySignal) (protocol.ReplyBody, error) {
	e, err := c.getTargetEntity()
	if err != nil {
		return nil, err
	}
	return nil, c.retrySignal(e, call.RetrySignal.Id)
}

func handleDiscardSignal(c command, call *protocol.Request_DiscardSignal) (protocol.ReplyBody, error) {
	e, err := c.getTargetEntity()
	if err != nil {
		return nil, err
	}
	_, err = c.takeFailedSignal(e, call.DiscardSignal.Id)
	return nil, err
}

// A signal has no caller that could receive its failure, so it is stored for an operator to retry or discard. An
// entity keeps its last MaxFailedSignals failures, for Config.FailedSignalRetention.

// MaxFailedSignals bounds the failed signals of one entity.
const MaxFailedSignals = 1000

func (m *Machine) recordFailedSignal(e *entityState, op *protocol.Operation, failure *protocol.TaskFailureDetails) {
	// The number of a record is its id. Each failure consumes a sequence number, so ids are never reused.
	number := m.nextSeq()
	if e.FailedSignals == nil {
		e.FailedSignals = &protocol.SequenceRange{Head: number, Tail: number}
		m.scheduleFailedSignalExpiry(e, m.now)
	}
	span := e.FailedSignals
	record := &protocol.FailedSignalRecord{
		Operation:      op,
		FailureDetails: failure,
		Attempts:       e.FailedAttempts + 1,
		FailedAt:       m.now.UnixNano(),
	}
	m.db.Insert(kv.FailedSignalTable.NumberedKey(e.Ref, span.Tail), kv.Encode(record))
	m.incrementCounter(e.Ref.Hub, FailedSignals, 1)
	if span.Tail++; span.Tail-span.Head > MaxFailedSignals {
		m.db.Delete(kv.FailedSignalTable.NumberedKey(e.Ref, span.Head))
		span.Head++
	}
}

// scheduleFailedSignalExpiry sets the entity's one timer, for a signal that failed at failedAt.
func (m *Machine) scheduleFailedSignalExpiry(e *entityState, failedAt time.Time) {
	due := failedAt.Add(m.config.FailedSignalRetention)
	e.FailedSignalsExpiry = due.UnixNano()
	m.addTimer(
		due,
		&protocol.Message{
			Hub:    e.Ref.Hub,
			Target: e.Ref.ID,
			Body:   &protocol.Message_ExpireFailedSignals{ExpireFailedSignals: e.FailedSignalsExpiry},
		},
	)
}

// expireFailedSignals ignores a timer that a later one has replaced.
func (m *Machine) expireFailedSignals(e *entityState, due int64) {
	if due != e.FailedSignalsExpiry {
		return
	}
	cutoff := m.now.Add(-m.config.FailedSignalRetention)
	if oldest := m.trimFailedSignals(e, cutoff.UnixNano()); oldest != nil {
		m.scheduleFailedSignalExpiry(e, time.Unix(0, oldest.FailedAt))
	}
}

// trimFailedSignals deletes the records that failed by cutoff, and returns the oldest that is left, or nil.
func (m *Machine) trimFailedSignals(e *entityState, cutoff int64) *protocol.FailedSignalRecord {
	m.cache.markDirty(e)
	for span := e.FailedSignals; span.GetHead() != span.GetTail(); span.Head++ {
		key, record := kv.FailedSignalTable.NumberedKey(e.Ref, span.Head), new(protocol.FailedSignalRecord)
		if !m.db.Read(key, record) {
			continue
		}
		if record.FailedAt > cutoff {
			return record
		}
		m.db.Delete(key)
	}
	e.FailedSignals, e.FailedSignalsExpiry = nil, 0
	return nil
}

// takeFailedSignal deletes a failed signal and returns its operation.
func (m *Machine) takeFailedSignal(e *entityState, id string) (*protocol.Operation, error) {
	number, err := strconv.ParseUint(id, 10, 64)
	key, record := kv.FailedSignalTable.NumberedKey(e.Ref, number), new(protocol.FailedSignalRecord)
	if err != nil || !m.db.Read(key, record) {
		return nil, protocol.Errorf(
			protocol.CodeNotFound,
			"entity %q has no failed signal with the id %.40q",
			e.Ref.ID,
			id,
		)
	}
	m.db.Delete(key)
	m.trimFailedSignals(e, 0)
	return record.Operation, nil
}

// retrySignal queues a failed signal again, with its request id and a fresh count of attempts.
func (m *Machine) retrySignal(e *entityState, id string) error {
	op, err := m.takeFailedSignal(e, id)
	if err == nil {
		op.Sender = nil // it must not bypass the queue as the lock holder's
		m.receiveOperation(e.Ref, op)
	}
	return err
}
