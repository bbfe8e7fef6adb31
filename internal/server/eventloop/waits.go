package eventloop

import (
	"cmp"
	"maps"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// wait is a request that stays open: for a run, for a call's outcome, or for work.
type wait struct {
	from   Caller
	id     uint64
	serial uint64 // orders waits by arrival

	topic      topic
	request    *protocol.GetInstanceRequest
	worker     *dispatch.Worker
	prev, next *wait // those with the same topic
}

// topic is the event that completes a wait. Subscriptions have the zero topic, which never occurs.
type topic struct {
	statemachine.CallID
	untilEnd bool
}

func newRunTopic(ref statemachine.Ref, untilEnd bool) topic {
	return topic{Ref: ref, untilEnd: untilEnd}
}

// Beyond maxWaits in total, a caller can have only reservedWaitsPerCaller, so that a few callers cannot starve the rest.
const maxWaits, reservedWaitsPerCaller = 1 << 17, 256

// A unary call that waits, over the Durable Task protocol or HTTP, also occupies a goroutine in its API server.
const maxWaitingCalls = 1 << 15

// waitTable holds the open waits. They cost no goroutine, and end with their caller.
type waitTable struct {
	byCaller       map[Caller]map[uint64]*wait
	byTopic        map[topic]*wait
	lastSerial     uint64
	openCount      int
	unaryCallCount int // the waits of collectors
}

func newWaitTable() waitTable {
	return waitTable{byCaller: map[Caller]map[uint64]*wait{}, byTopic: map[topic]*wait{}}
}

func (t *waitTable) findWait(from Caller, id uint64) *wait { return t.byCaller[from][id] }

func (t *waitTable) listRequestIDs(from Caller) []uint64 {
	return slices.Sorted(maps.Keys(t.byCaller[from]))
}

// listWaits returns the waits in the order of their arrival.
func (t *waitTable) listWaits() (all []*wait) {
	for _, waits := range t.byCaller {
		all = slices.AppendSeq(all, maps.Values(waits))
	}
	slices.SortFunc(all, func(a, b *wait) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// checkAdmission returns an error if from cannot open a wait under this request id.
func (t *waitTable) checkAdmission(from Caller, id uint64) error {
	switch waits := t.byCaller[from]; {
	case waits[id] != nil:
		return protocol.Errorf(protocol.CodeInvalidArgument, "request %d is still open", id)
	case t.unaryCallCount >= maxWaitingCalls && isUnaryCall(from):
		return protocol.Errorf(protocol.CodeResourceExhausted,
			"the server has reached its limit of %d calls that wait", maxWaitingCalls)
	case t.openCount >= maxWaits && len(waits) >= reservedWaitsPerCaller:
		return protocol.Errorf(protocol.CodeResourceExhausted,
			"the server has reached its limit of %d open waits, and this connection has %d", maxWaits, len(waits))
	}
	return nil
}

func isUnaryCall(from Caller) bool {
	_, ok := from.(*replyCollector)
	return ok
}

func (t *waitTable) adjustCounts(from Caller, change int) {
	t.openCount += change
	if isUnaryCall(from) {
		t.unaryCallCount += change
	}
}

func (t *waitTable) addWait(w *wait) error {
	if err := t.checkAdmission(w.from, w.id); err != nil {
		return err
	}
	waits := t.byCaller[w.from]
	if waits == nil {
		waits = map[uint64]*wait{}
		t.byCaller[w.from] = waits
	}
	t.adjustCounts(w.from, 1)
	t.lastSerial++
	w.serial = t.lastSerial
	waits[w.id] = w
	w.next = t.byTopic[w.topic]
	if w.next != nil {
		w.next.prev = w
	}
	t.byTopic[w.topic] = w
	return nil
}

func (t *waitTable) removeWait(w *wait) {
	t.adjustCounts(w.from, -1)
	waits := t.byCaller[w.from]
	delete(waits, w.id)
	if len(waits) == 0 {
		delete(t.byCaller, w.from)
	}
	if w.next != nil {
		w.next.prev = w.prev
	}
	switch {
	case w.prev != nil:
		w.prev.next = w.next
	case w.next != nil:
		t.byTopic[w.topic] = w.next
	default:
		delete(t.byTopic, w.topic)
	}
}
