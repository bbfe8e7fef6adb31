package simulation

import (
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
)

const ms = time.Millisecond

var startTime = time.Unix(1e9, 0)

// simulator holds one seed's nodes, workers and clients. Each of their actions is an event in its queue.
type simulator struct {
	settings
	random      *rand.Rand
	now         time.Duration // the true time, which only the store's clock shows
	events      eventQueue
	faultsEnded bool

	reader             storage.Reader
	exclusiveStore     *memory.Store     // nil if the store is shared
	sharedStore        *memory.Shared    // nil if the store is exclusive
	epochs             map[string]uint64 // of the store's current members, by name
	nodesByIncarnation map[uint64]*node
	nodes              []*node
	workers            []*worker
	poisonInput        string // the input of the activity that crashes workers
	lastID             int
	activeClientCount  int // clients that have not finished

	watchers    []watcher
	finalChecks []func() // run after the faults have ended and the work has drained

	durableState
	deliveries

	digest      *xxhash.Digest
	trace       io.Writer // nil disables tracing
	probeCounts []int     // by probe
	violation   error
}

func newSimulator(s settings, trace io.Writer) *simulator {
	sim := &simulator{
		settings:           s,
		random:             rand.New(rand.NewPCG(s.seed, 1)),
		epochs:             map[string]uint64{},
		nodesByIncarnation: map[uint64]*node{},
		durableState:       newDurableState(),
		deliveries:         newDeliveries(),
		digest:             xxhash.New(),
		trace:              trace,
		probeCounts:        make([]int, len(probes)),
	}
	if s.partitionCount == 0 {
		sim.exclusiveStore = memory.New()
		sim.reader = sim.exclusiveStore
	} else {
		sim.sharedStore = memory.NewShared(s.partitionCount, func() time.Time { return startTime.Add(sim.now) })
		sim.reader = sim.sharedStore
	}
	return sim
}

type event struct {
	at       time.Duration
	sequence int
	callback func()
}

type eventQueue []*event

func (a eventQueue) Len() int      { return len(a) }
func (a eventQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *eventQueue) Push(e any)   { *a = append(*a, e.(*event)) }

func (a eventQueue) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].sequence < a[j].sequence)
}

func (a *eventQueue) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (sim *simulator) nextID() int {
	sim.lastID++
	return sim.lastID
}

func (sim *simulator) schedule(delay time.Duration, callback func()) {
	heap.Push(&sim.events, &event{at: sim.now + delay, sequence: sim.nextID(), callback: callback})
}

// advanceTime runs the events of the next duration. It stops at the first violation.
func (sim *simulator) advanceTime(duration time.Duration) {
	const maxEvents = 2_000_000
	end := sim.now + duration
	for len(sim.events) > 0 && sim.events[0].at <= end && sim.violation == nil {
		e := heap.Pop(&sim.events).(*event)
		sim.now = e.at
		sim.addToDigest(uint64(e.at), uint64(e.sequence))
		e.callback()
		if sim.lastID > maxEvents {
			sim.reportViolation(allWorkFinishes, "the simulation is still busy after %d events", maxEvents)
		}
	}
	sim.now = end
}

func (sim *simulator) randomDuration(limit time.Duration) time.Duration {
	return 1 + time.Duration(sim.random.Int64N(int64(limit)))
}

// randomLatency returns the network delay of one message.
func (sim *simulator) randomLatency() time.Duration { return sim.randomDuration(sim.latency) }

func pickRandom[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (sim *simulator) addToDigest(numbers ...uint64) {
	var bytes [8]byte
	for _, n := range numbers {
		binary.BigEndian.PutUint64(bytes[:], n)
		_, _ = sim.digest.Write(bytes[:]) // a digest never fails
	}
}

func (sim *simulator) tracef(format string, args ...any) {
	if sim.trace != nil {
		fmt.Fprintf(sim.trace, "%12.6f %s\n", sim.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// reportViolation does not panic, because kv.Guard would recover that as an engine failure.
func (sim *simulator) reportViolation(violated invariant, format string, args ...any) {
	if sim.violation == nil {
		sim.violation = fmt.Errorf("invariant violated: %s: %s", violated, fmt.Sprintf(format, args...))
		sim.tracef("%v", sim.violation)
	}
}

func (sim *simulator) checkNoError(err error) {
	if err != nil {
		sim.reportViolation(noUnexpectedError, "%v", err)
	}
}
