package simulation

import (
	"math/rand/v2"
	"time"
)

// probe identifies a fault, or a state that the seeds must reach for the checks to be meaningful.
type probe int

type probeInfo struct {
	name        string
	probability float64 // of a fault, at each opportunity
}

var probes []probeInfo

func newFault(name string, probability float64) probe {
	probes = append(probes, probeInfo{name: name, probability: probability})
	return probe(len(probes) - 1)
}

func newStateProbe(name string) probe { return newFault(name, 0) }

var (
	nodeCrash        = newFault("a node crashes", 0.2)
	nodeFreeze       = newFault("a node freezes", 0.2)
	nodeEviction     = newFault("a live node is evicted", 0.1)
	nodeShutdown     = newFault("a node shuts down", 0.15)
	randomAssignment = newFault("a node requests random partitions", 0.4)
	clockForward     = newFault("a clock jumps forward", 0.15)
	clockBack        = newFault("a clock jumps back", 0.15)
	clockSkew        = newFault("a node starts with a skewed clock", 0.5)

	slowCommit       = newFault("a commit is slow", 0.04)
	lostCommit       = newFault("a commit is lost", 0.01)
	uncertainCommit  = newFault("a commit is applied but reported failed", 0.01)
	lateCommit       = newFault("a commit arrives after it was reported failed", 0.01)
	failedRead       = newFault("a read fails", 0.002)
	failedClaim      = newFault("a claim fails", 0.1)
	uncertainClaim   = newFault("a claim is applied but reported failed", 0.1)
	failedRenewal    = newFault("a renewal fails", 0.2)
	lostNotification = newFault("a notification is lost", 0.45)
	lateNotification = newFault("a notification is late", 0.2)

	lostRequest     = newFault("a request is lost", 0.03)
	repeatedRequest = newFault("a request is duplicated", 0.1)
	lostReply       = newFault("a reply is lost", 0.05)

	slowWorker       = newFault("a worker is slow", 0.03)
	workerCrash      = newFault("a worker crashes", 0.03)
	workerDisconnect = newFault("a worker continues after a disconnection", 0.03)
	repeatedResult   = newFault("a worker reports twice", 0.1)
	droppedResult    = newFault("a Durable Task worker drops a result", 0.01)
	poisonTask       = newFault("an activity crashes every worker until it is parked", 0.01)
	abandonedTask    = newFault("a worker abandons a task", 0.03)
)

var (
	lateCommitApplied    = newStateProbe("a late commit is applied")
	lateCommitFenced     = newStateProbe("a late commit is fenced")
	resumedFenced        = newStateProbe("a node resumes without its lease")
	fencedRead           = newStateProbe("a read reaches a fenced node")
	reassigned           = newStateProbe("a node changes its partition assignment")
	outboxWritten        = newStateProbe("an outbox message is written")
	misrouted            = newStateProbe("a stale view misroutes a request")
	clientRetried        = newStateProbe("a client retries")
	staleToken           = newStateProbe("a stale token is rejected")
	cacheHit             = newStateProbe("a cached execution continues")
	speculativeTaskRun   = newStateProbe("a worker runs a speculative task")
	cacheMiss            = newStateProbe("a worker requests a history")
	creditsContended     = newStateProbe("nodes contend for a worker's credits")
	parkedTaskRetried    = newStateProbe("a parked task is retried")
	limitReached         = newStateProbe("the rate limit delays an activity")
	limitOnOtherNode     = newStateProbe("an activity moves to its rate limit's partition")
	lockQueued           = newStateProbe("a lock request waits")
	holderTerminated     = newStateProbe("a lock's holder is terminated")
	transactionCommitted = newStateProbe("a transaction commits")
	transactionAborted   = newStateProbe("a transaction aborts")
	transactionUndecided = newStateProbe("a transaction ends undecided")
	continuedAsNew       = newStateProbe("a run continues as new")
	scheduledApplied     = newStateProbe("a scheduled signal applies")
	purgedDuringFaults   = newStateProbe("a run is purged during the fault phase")

	forwardRetried     = newStateProbe("a node retries a forwarded call")
	resultForwarded    = newStateProbe("a task result is forwarded to its issuer")
	viewRefreshed      = newStateProbe("a request waits for a newer view")
	senderRejected     = newStateProbe("a node rejects a request from a non-member")
	unsafeRetryOmitted = newStateProbe("a signal without a request id fails and is not retried")

	cachedExecutionOutdated = newStateProbe("a run returns to its sticky worker after a task on another worker")
	partitionReacquired     = newStateProbe("a node reacquires a partition without reloading")
	outboxTargetAcquired    = newStateProbe("a node acquires the target of its own outbox message")
	eventBacklogged         = newStateProbe("an event is stored in a backlog")
	backlogRefilled         = newStateProbe("a run receives an event from its backlog")
	signalRetried           = newStateProbe("a signal is retried after its back-off")
	signalExhausted         = newStateProbe("a signal fails at its last attempt")
	signalSkipped           = newStateProbe("an operator skips a signal")
	backOffSkipped          = newStateProbe("an operator skips a signal between two attempts")
	failedSignalRetried     = newStateProbe("an operator retries a failed signal")
	failedSignalDiscarded   = newStateProbe("an operator discards a failed signal")
	failedSignalLeft        = newStateProbe("a failed signal is left to expire")
	routedPastOldWorker     = newStateProbe("an operation is delivered while a worker lacks it")
	remoteChildRewound      = newStateProbe("a rewind reaches a child on another node")
	remoteChildRestarted    = newStateProbe("a child on another node is started again under its id")
	liveChildReplaced       = newStateProbe("a restart replaces a running child")
	raisedBetweenAttempts   = newStateProbe("an event is accepted for a child between two attempts")
	earlierChildTerminated  = newStateProbe("a recursive terminate reaches the children of earlier executions")
	deadlockDetected        = newStateProbe("a child's request fails on its parent's lock")
)

// settings vary by seed. Each seed disables many faults (swarm testing), because a fault
// that is always enabled hides the states that occur only without it.
type settings struct {
	seed                   uint64
	partitionCount         int // zero for a store that is not shared
	nodeCount, workerCount int
	mainWorkload           workload // the most frequent workload
	cacheBytes             int
	stickyFraction         float64
	latency, commitTime    time.Duration
	probabilities          []float64 // by probe
}

func generateSettings(seed uint64) settings {
	random := rand.New(rand.NewPCG(seed, 0))
	s := settings{
		seed:           seed,
		mainWorkload:   pickRandom(random, workloads...),
		nodeCount:      1,
		workerCount:    1 + random.IntN(3),
		cacheBytes:     pickRandom(random, 1, 4<<10, 1<<20),
		stickyFraction: pickRandom(random, 0, 0.5, 0.5, 1),
		latency:        pickRandom(random, ms/10, ms, 4*ms),
		commitTime:     pickRandom(random, ms/10, ms, 8*ms),
	}
	if random.IntN(4) > 0 {
		s.partitionCount, s.nodeCount = 1+random.IntN(16), 1+random.IntN(4)
	}
	if s.stickyFraction == 0.5 {
		s.workerCount++
	}
	fraction := pickRandom(random, 0.15, 0.4, 0.7)
	for _, p := range probes {
		probability := p.probability * pickRandom(random, 0.5, 1, 2)
		if random.Float64() > fraction {
			probability = 0
		}
		s.probabilities = append(s.probabilities, probability)
	}
	return s
}

func (s settings) hasAnyFault(faults ...probe) bool {
	for _, f := range faults {
		if s.probabilities[f] > 0 {
			return true
		}
	}
	return false
}

// injectFault reports whether the caller must inject f now, and records it if so.
func (sim *simulator) injectFault(f probe) bool {
	return sim.recordProbeIf(!sim.faultsEnded && sim.probabilities[f] > 0 && sim.random.Float64() < sim.probabilities[f], f)
}

func (sim *simulator) recordProbeIf(occurred bool, p probe) bool {
	if occurred {
		sim.probeCounts[p]++
		if sim.trace != nil {
			sim.tracef("* %s", probes[p].name)
		}
	}
	return occurred
}

func (sim *simulator) recordProbe(p probe) { sim.recordProbeIf(true, p) }
