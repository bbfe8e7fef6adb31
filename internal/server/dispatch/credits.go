package dispatch

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

// In a cluster every node dispatches to every worker, and the worker's concurrency limits must hold across
// all nodes. A dispatcher therefore starts with none of a shared worker's slots, and requests credits for them
// from the node that the worker is connected to. It keeps its credits until they are contended, so a worker
// with spare capacity costs no messages.

// SlotKindCount is the number of kinds of slot: one for each protocol.Kind, and one for isolation.
const SlotKindCount = 4

const isolationSlot = SlotKindCount - 1

// A dispatcher requests this many credits beyond its demand, so that it sends fewer requests.
const spareCredits = 16

// creditAccount is the state of the credit exchange for one kind of slot.
type creditAccount struct {
	requestPending bool // a request has not been granted yet
	contended      bool // another node is waiting for credits
	demand         int  // tasks that could use a slot; valid only during exchangeCredits
	returnCount    int  // credits to return in the next message
}

// GetSlotCounts returns a worker's total number of slots of each kind.
func GetSlotCounts(r *protocol.GetWorkItemsRequest) (counts [SlotKindCount]int) {
	counts[protocol.Kind_ORCHESTRATION] = getSlotCount(r.MaxConcurrentOrchestrationWorkItems)
	counts[protocol.Kind_ACTIVITY] = getSlotCount(r.MaxConcurrentActivityWorkItems)
	counts[protocol.Kind_ENTITY] = getSlotCount(r.MaxConcurrentEntityWorkItems)
	counts[isolationSlot] = 1
	return counts
}

// GrantCredits adds the credits that the node of the shared worker w has granted.
func (d *Dispatcher) GrantCredits(w *Worker, s *protocol.Credits) {
	if w.sharedID == "" || s.SlotKind >= SlotKindCount || s.Count < 0 {
		return
	}
	usage := &w.usage[s.SlotKind]
	usage.slots = min(usage.slots+int(s.Count), maxSlots)
	usage.contended = s.Contended
	usage.requestPending = usage.requestPending && s.Count == 0
}

// releaseSlot frees one slot. If credits are contended, its credit is returned even
// though more tasks may be waiting here, or other nodes would starve.
func (usage *slotUsage) releaseSlot() {
	usage.inFlight--
	if usage.contended && usage.slots > 0 {
		usage.slots--
		usage.returnCount++
	}
}

// exchangeCredits requests and returns credits, after each Dispatch.
func (d *Dispatcher) exchangeCredits() {
	if d.sharedWorkerCount == 0 {
		return
	}
	for _, q := range d.matcher.active {
		if !q.throttle.until.After(d.now) {
			for _, w := range q.workers {
				w.usage[q.id.Kind].demand += q.estimateBacklog()
			}
		}
	}
	for _, j := range d.suspectedJobs {
		for _, w := range d.matcher.ensureQueueFor(j.Task).workers {
			if w.isolation == nil {
				w.usage[j.Task.Kind].demand++
				w.usage[isolationSlot].demand++
			}
		}
	}
	for _, w := range d.matcher.workers {
		for slotKind := range w.usage {
			if w.sharedID != "" {
				w.sendCreditUpdate(slotKind)
			}
			w.usage[slotKind].demand = 0
		}
	}
}

func (w *Worker) sendCreditUpdate(slotKind int) {
	usage := &w.usage[slotKind]
	reserved := w.isolation != nil && !w.isolation.started
	if (usage.contended || w.draining) && usage.slots > usage.inFlight && !reserved {
		usage.returnCount += usage.slots - usage.inFlight
		usage.slots = usage.inFlight
	}
	shouldRequest := usage.demand > 0 && usage.inFlight >= usage.slots && !usage.requestPending && !w.draining
	if !shouldRequest && usage.returnCount == 0 {
		return
	}
	message := &protocol.Credits{SlotKind: uint32(slotKind), Count: int32(usage.returnCount)}
	if shouldRequest {
		message.Requested = int32(min(usage.demand+spareCredits, maxSlots))
		usage.requestPending = true
	}
	usage.returnCount = 0
	w.deliver(&protocol.Reply_Credits{Credits: message})
}
