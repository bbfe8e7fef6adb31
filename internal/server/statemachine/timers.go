package statemachine

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// timerState holds the earliest timer. All other timers are only in the store.
type timerState struct {
	firstKey string // empty when there are none
	firstDue time.Time
}

// timerLimit limits one call of FireTimers, so that many due timers do not starve other work.
var timerLimit = kv.Limit{Rows: 512, Bytes: 128 << 10}

// routeMessageAt sends message at the time at, or immediately if at is nil or in the past.
func (m *Machine) routeMessageAt(at *timestamppb.Timestamp, message *protocol.Message) {
	switch {
	case !m.isFuture(at):
		m.routeMessage(message)
	case m.isLocal(message):
		m.addTimer(at.AsTime(), message)
	default: // a timer is stored in its target's partition
		message.At = at
		m.writeToOutbox(message)
	}
}

func (m *Machine) addTimer(at time.Time, message *protocol.Message) {
	key := kv.TimerKey(at, m.nextSeq())
	m.db.Insert(key, kv.Encode(message))
	if m.timers.firstKey == "" || key < m.timers.firstKey {
		m.timers = timerState{firstKey: key, firstDue: at}
	}
}

// NextTimer returns the due time of the earliest timer.
func (m *Machine) NextTimer() (due time.Time, ok bool) {
	return m.timers.firstDue, m.timers.firstKey != ""
}

// FireTimers sends one page of the messages that are due.
func (m *Machine) FireTimers() {
	if due, ok := m.NextTimer(); !ok || due.After(m.now) {
		return
	}
	rows, _ := m.db.Scan(kv.KeyRange(m.timers.firstKey, kv.TimerKey(m.now, kv.MaxSeq)), timerLimit)
	for _, row := range rows {
		m.db.Delete(row.Key)
		m.timers.firstKey = row.Key
		message := kv.Decode[protocol.Message](row.Value)
		if delivery := message.GetDelivery(); delivery != nil {
			delivery.Event.Timestamp = m.nowTimestamp
		}
		m.prefetchTarget(Ref{Hub: message.Hub, ID: message.Target})
		m.routeMessage(message)
	}
	m.findFirstTimer()
}

// findFirstTimer scans from the last fired timer, so that it never iterates over the tombstones of earlier timers.
func (m *Machine) findFirstTimer() {
	rest := kv.PrefixRange(kv.TimerTable.Prefix())
	rest.Start = max(rest.Start, m.timers.firstKey)
	m.timers = timerState{}
	if first, found := m.db.First(rest); found {
		m.timers = timerState{firstKey: first.Key, firstDue: kv.ParseTimerDue(first.Key)}
	}
}
