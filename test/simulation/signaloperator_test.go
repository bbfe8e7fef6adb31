package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

// sendFailingSignals sends signals that may fail or block to an entity of their own, each after the last acknowledgement.
func (sim *simulator) sendFailingSignals() {
	const signalCount = 5
	sender := fmt.Sprint("signals", sim.nextID())
	entity := &signalledEntity{id: "@account@" + sender, rows: map[string]*trackedSignal{}}
	sim.signalledEntities[entity.id] = entity
	var sendNext func()
	sendNext = func() {
		if len(entity.signals) == signalCount {
			return
		}
		s := &trackedSignal{
			entity: entity,
			input:  entry{sender: sender, index: len(entity.signals)}.String(),
			operation: pickRandom(sim.random, appendOperation, addedOperation, addedOperation,
				flakyOperation, failingOperation, failingOperation, unknownOperation),
		}
		entity.signals = append(entity.signals, s)
		sim.signals[s.input] = s
		sim.expectEntry(entity.id, s.input, time.Time{})
		request := &protocol.SignalEntityRequest{
			InstanceId: entity.id,
			Name:       s.operation,
			Input:      protocol.Optional(s.input),
		}
		sim.call(&protocol.Request_Signal{Signal: request}, func(*protocol.Reply) {
			s.isAcknowledged = true
			sim.checkSignalCopies(entity)
			if s.operation == unknownOperation || (s.operation != appendOperation && sim.random.IntN(4) == 0) {
				sim.skipSignal(s)
			}
			sendNext()
		})
	}
	sendNext()
}

// skipSignal sends a skip once s is at the head of its queue, and repeats it while s has no handler. The
// request may be rejected or, if it is delayed, skip a later signal.
func (sim *simulator) skipSignal(s *trackedSignal) {
	sim.waitUntil(func() bool { return s.countRows(queueTable) == 0 || s.entity.findQueueHead() == s }, func() {
		sim.scheduleClientStep(2*signalBackOff, func() {
			if s.countRows(queueTable) == 0 {
				return
			}
			s.entity.skipRequestCount++
			request := &protocol.GetEntityRequest{InstanceId: s.entity.id}
			sim.call(&protocol.Request_SkipOperation{SkipOperation: request}, func(*protocol.Reply) {
				if s.operation == unknownOperation {
					s.skipDelay = 2*s.skipDelay + signalBackOff
					if sim.sharedStore != nil { // advanceUntil lets only about a minute of true time pass
						s.skipDelay = min(s.skipDelay, time.Second)
					}
					sim.scheduleClientStep(s.skipDelay, func() { sim.skipSignal(s) })
				}
			})
		})
	})
}

// resolveFailedSignal finds s in the list of failed signals, and retries it, discards it or leaves it to expire.
func (sim *simulator) resolveFailedSignal(s *trackedSignal) {
	listRequest := &protocol.ListFailedSignalsRequest{InstanceId: s.entity.id}
	page, err := query.NewView(sim.reader, sim.latestClock).ListFailedSignals(protocol.DefaultHub, listRequest)
	sim.checkNoError(err)
	index := slices.IndexFunc(page.GetSignals(), func(listed *protocol.FailedSignal) bool {
		return listed.Input.GetValue() == s.input
	})
	if index < 0 {
		sim.reportViolation(signalsKept, "failed signal %s is not listed in {%v}", s.input, page)
		return
	}
	request := &protocol.FailedSignalRequest{InstanceId: s.entity.id, Id: page.Signals[index].Id}
	if s.operation != unknownOperation && sim.random.IntN(2) == 0 {
		s.isFixed = sim.random.IntN(4) > 0
		sim.call(&protocol.Request_RetrySignal{RetrySignal: request}, func(*protocol.Reply) {
			sim.recordProbe(failedSignalRetried)
		})
		return
	}
	delete(sim.expectedEntries, s.input) // from now on it must not apply
	sim.pendingEntryCount--
	if sim.recordProbeIf(sim.random.IntN(3) == 0, failedSignalLeft) {
		return
	}
	s.isDiscarded = true
	sim.call(&protocol.Request_DiscardSignal{DiscardSignal: request}, func(*protocol.Reply) {
		if !sim.recordProbeIf(s.countRows(failedTable) == 0, failedSignalDiscarded) {
			sim.reportViolation(signalsKept, "signal %s is still listed after its discard was acknowledged", s.input)
		}
	})
}
