package dispatch

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

const (
	// For a worker that states no limit. The JavaScript SDK starts every task that it receives.
	defaultSlots = 256
	maxSlots     = 1 << 16
	// A worker receives no more tasks of a kind while those in flight total this many bytes.
	maxInFlightBytes = 128 << 20
	maxNameBytes     = 200
)

// Worker is one subscription.
type Worker struct {
	assignee      statemachine.Assignee
	hub, name     string
	subscribedAt  time.Time
	sharedID      string // empty unless its slots are governed by credits
	declaredSlots [SlotKindCount]int
	filter        filter                         // nil accepts every task
	rateLimits    map[string]*protocol.RateLimit // by activity
	// stateSchemas is by entity name, in lower case.
	stateSchemas map[string]string
	isStalled    func() bool
	deliver      func(protocol.ReplyBody)

	usage        [SlotKindCount]slotUsage
	jobs         map[*job]struct{}
	lastDelivery time.Time
	draining     bool
	isolation    *isolationGroup
}

// slotUsage is a worker's capacity and load for one kind of slot.
type slotUsage struct {
	slots, inFlight, bytes int
	creditAccount
}

// Subscribe adds a worker. deliver must defer activities and entity batches until the next commit.
// The worker receives no tasks while stalled returns true.
func (d *Dispatcher) Subscribe(
	hub string, r *protocol.GetWorkItemsRequest, isStalled func() bool, deliver func(protocol.ReplyBody),
) (*Worker, error) {
	limits, err := parseRateLimits(r.WorkItemFilters)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		assignee:      statemachine.Assignee{ID: d.allocateID(), Sticky: r.Sticky},
		hub:           hub,
		name:          strings.ToValidUTF8(r.WorkerName[:min(len(r.WorkerName), maxNameBytes)], ""),
		subscribedAt:  d.now,
		sharedID:      r.SharedId,
		declaredSlots: GetSlotCounts(r),
		filter:        newFilter(r.WorkItemFilters),
		rateLimits:    limits,
		isStalled:     isStalled,
		deliver:       deliver,
		jobs:          map[*job]struct{}{},
	}
	if w.filter != nil {
		w.assignee.Filter = w.filter
	}
	w.stateSchemas = map[string]string{}
	for _, entity := range r.WorkItemFilters.GetEntities() {
		w.stateSchemas[strings.ToLower(entity.Name)] = entity.StateSchema
	}
	if w.sharedID != "" {
		d.sharedWorkerCount++
	} else {
		for slotKind, count := range w.declaredSlots {
			w.usage[slotKind].slots = count
		}
	}
	d.matcher.addWorker(w)
	return w, nil
}

func getSlotCount(declared int32) int {
	if declared <= 0 {
		return defaultSlots
	}
	return min(int(declared), maxSlots)
}

// Drain stops dispatching to a worker that is about to leave.
func (d *Dispatcher) Drain(w *Worker) {
	w.draining = true
	d.cancelIsolation(w)
}

// Unsubscribe removes a worker, and schedules the redelivery of its in-flight tasks.
func (d *Dispatcher) Unsubscribe(w *Worker) {
	d.matcher.removeWorker(w)
	if w.sharedID != "" {
		d.sharedWorkerCount--
	}
	for _, j := range w.listJobs() {
		alone := w.isolation.hasSingleJob() && w.isolation.jobs[0] == j
		w.removeJob(j)
		if w.draining || d.now.Sub(j.leasedAt) >= observationPeriod {
			d.requeueJob(j)
		} else {
			d.recordCrash(j, alone)
		}
	}
	d.cancelIsolation(w)
}

func (w *Worker) listJobs() []*job {
	return slices.SortedFunc(maps.Keys(w.jobs), func(a, b *job) int { return cmp.Compare(a.Task.Seq, b.Task.Seq) })
}

func (w *Worker) canAccept(kind protocol.Kind) bool {
	usage := w.usage[kind]
	return usage.inFlight < usage.slots && usage.bytes < maxInFlightBytes &&
		!w.draining && !w.isolation.hasSingleJob() && !w.isStalled()
}

func (w *Worker) addJob(j *job, now time.Time) {
	usage := &w.usage[j.Task.Kind]
	usage.inFlight++
	usage.bytes += j.bytes
	w.jobs[j] = struct{}{}
	w.lastDelivery = now
	j.worker = w
	j.leasedAt = now
}

func (w *Worker) removeJob(j *job) {
	usage := &w.usage[j.Task.Kind]
	usage.releaseSlot()
	usage.bytes -= j.bytes
	delete(w.jobs, j)
	j.worker = nil
	j.leaveInFlightBatch()
}
