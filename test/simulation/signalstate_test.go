package simulation

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	queueTable  = 'q'
	failedTable = 'f'
)

// signalledEntity is the durable state of an entity whose signals may fail.
type signalledEntity struct {
	id      string
	signals []*trackedSignal
	rows    map[string]*trackedSignal // by key, in queueTable and failedTable

	skipRequestCount, skippedCount int
}

type trackedSignal struct {
	entity           *signalledEntity
	input, operation string
	// attemptFailedAt holds when a worker first failed each attempt, in true time.
	attemptFailedAt []time.Duration
	expiresAt       time.Time // of its latest failed-signal record; zero if it has had none
	skipDelay       time.Duration

	isAcknowledged, isFixed, isDiscarded bool
}

func (s *trackedSignal) recordFailedAttempt(attempt int, now time.Duration) {
	if attempt > len(s.attemptFailedAt) {
		s.attemptFailedAt = append(s.attemptFailedAt, now)
	}
}

func (s *trackedSignal) countRows(table byte) (rowCount int) {
	for key, stored := range s.entity.rows {
		if stored == s && key[0] == table {
			rowCount++
		}
	}
	return rowCount
}

func (e *signalledEntity) findQueueHead() *trackedSignal {
	headKey := ""
	for key := range e.rows {
		if key[0] == queueTable && (headKey == "" || key < headKey) {
			headKey = key
		}
	}
	return e.rows[headKey]
}

// hasFailed reports whether the entry has been a failed signal, whose retry joins the end of the queue.
func (sim *simulator) hasFailed(input string) bool {
	s := sim.signals[input]
	return s != nil && !s.expiresAt.IsZero()
}

// observeSignalRows follows a commit whose states have been observed.
func (sim *simulator) observeSignalRows(writes []storage.Write) {
	var changed []*signalledEntity
	for _, write := range writes {
		if table := write.Key[0]; table != queueTable && table != failedTable && table != 's' {
			continue
		}
		entity := sim.signalledEntities[parseInstanceID(write.Key)]
		if entity == nil {
			continue
		}
		if !slices.Contains(changed, entity) {
			changed = append(changed, entity)
		}
		switch {
		case write.Delete:
			delete(entity.rows, write.Key)
		case write.Key[0] == queueTable:
			var message protocol.Message
			sim.checkNoError(message.UnmarshalVT(write.Value))
			entity.rows[write.Key] = sim.signals[message.GetOperation().GetInput().GetValue()]
		case write.Key[0] == failedTable:
			entity.rows[write.Key] = sim.observeFailedSignal(write.Value)
		}
	}
	for _, entity := range changed {
		sim.checkSignalCopies(entity)
	}
}

func (sim *simulator) observeFailedSignal(value []byte) *trackedSignal {
	var record protocol.FailedSignalRecord
	sim.checkNoError(record.UnmarshalVT(value))
	s := sim.signals[record.Operation.Input.GetValue()]
	s.expiresAt = time.Unix(0, record.FailedAt).Add(dedupWindow)
	sim.storedInputs[s.input] = true
	if sim.recordProbeIf(record.FailureDetails.ErrorType == protocol.SkippedFailure, signalSkipped) {
		sim.recordProbeIf(record.Attempts > 0, backOffSkipped)
		if s.entity.skippedCount++; s.entity.skippedCount > s.entity.skipRequestCount {
			sim.reportViolation(appliesOnce, "entity %s skipped %d signals for %d requests",
				s.entity.id, s.entity.skippedCount, s.entity.skipRequestCount)
		}
	} else if !sim.recordProbeIf(s.operation == failingOperation && record.Attempts == signalAttempts, signalExhausted) {
		sim.reportViolation(retriesBackOff, "signal %s with operation %q failed after %d of %d attempts",
			s.input, s.operation, record.Attempts, signalAttempts)
	}
	sim.scheduleClientStep(pickRandom(sim.random, ms, 200*ms), func() { sim.resolveFailedSignal(s) })
	return s
}

// checkSignalCopies requires each acknowledged signal to be exactly one of queued, applied and failed,
// until it is discarded or expires.
func (sim *simulator) checkSignalCopies(entity *signalledEntity) {
	for _, s := range entity.signals {
		queued, failed, applied := s.countRows(queueTable), s.countRows(failedTable), 0
		if slices.Contains(sim.entityEntries[entity.id], s.input) {
			applied = 1
		}
		isExpired := !s.expiresAt.IsZero() && !s.expiresAt.After(sim.latestClock)
		copies := queued + failed + applied
		if copies > 1 || (copies == 0 && s.isAcknowledged && !s.isDiscarded && !isExpired) {
			sim.reportViolation(signalsKept, "signal %s has queued=%d failed=%d applied=%d, expected a sum of 1",
				s.input, queued, failed, applied)
		}
	}
}

// checkBackOff is called as batch leaves its node.
func (sim *simulator) checkBackOff(batch *protocol.EntityRequest) {
	failedAttempts := int(batch.FailedAttempts)
	if !sim.recordProbeIf(failedAttempts > 0, signalRetried) {
		return
	}
	input := getOperationInput(batch.OperationRequests[0])
	s := sim.signals[input]
	if s == nil || failedAttempts > len(s.attemptFailedAt) {
		sim.reportViolation(retriesBackOff, "operation %s is delivered with failed_attempts=%d, more than workers have reported",
			input, failedAttempts)
		return
	}
	elapsed, backOff := sim.now-s.attemptFailedAt[failedAttempts-1], time.Duration(failedAttempts)*signalBackOff
	if sim.hasAccurateClocks() && elapsed < backOff {
		sim.reportViolation(retriesBackOff, "signal %s is retried %v after attempt %d, expected at least %v",
			input, elapsed, failedAttempts, backOff)
	}
}
