package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// run simulates all phases of one seed.
func (sim *simulator) run() {
	sim.runFaultPhase()
	sim.runRecoveryPhase()
	sim.runPurgePhase()
	sim.closeWorkers()
}

func (sim *simulator) closeWorkers() {
	for _, w := range sim.workers {
		w.runner.Close()
	}
}

// runFaultPhase starts clients in bursts, and injects faults while they are active.
func (sim *simulator) runFaultPhase() {
	sim.tracef("%d partitions, %d nodes, %d workers, a cache of %d bytes",
		sim.partitionCount, sim.nodeCount, sim.workerCount, sim.cacheBytes)
	for range sim.nodeCount {
		sim.schedule(sim.randomDuration(50*ms), sim.startNode)
	}
	for _, version := range sim.chooseWorkerVersions() {
		sim.startWorker(version)
	}
	sim.advanceTime(sim.randomDuration(300 * ms))
	for range 3 {
		burstDuration := 10 * (sim.latency + sim.commitTime)
		for range 1 + sim.random.IntN(4) {
			sim.scheduleClientStep(burstDuration, sim.startClient)
		}
		for range 4 {
			maxDelay := pickRandom(sim.random, burstDuration, 4*burstDuration, time.Second)
			sim.schedule(sim.randomDuration(maxDelay), sim.injectNodeFault)
		}
		sim.advanceTime(pickRandom(sim.random, 300*ms, time.Second, time.Second, storage.LeaseTime+time.Second))
	}
}

func (sim *simulator) injectNodeFault() {
	if len(sim.nodes) == 0 {
		return
	}
	switch n := pickRandom(sim.random, sim.nodes...); {
	case n.isFrozen || n.isLeaving:
	case sim.injectFault(nodeCrash):
		n.crash()
	case sim.injectFault(nodeFreeze):
		short, long := sim.randomDuration(time.Second), storage.LeaseTime+sim.randomDuration(3*time.Second)
		n.freeze(pickRandom(sim.random, short, long))
	case sim.injectFault(nodeShutdown):
		n.shutDown()
	case sim.injectFault(clockForward):
		n.clockOffset += sim.randomDuration(pickRandom(sim.random, time.Second, 3*time.Minute))
	case sim.injectFault(clockBack):
		jump := sim.randomDuration(pickRandom(sim.random, time.Second, time.Minute))
		n.clockOffset -= jump
	case sim.sharedStore == nil:
	case sim.injectFault(nodeEviction):
		n.evict()
	case sim.injectFault(randomAssignment):
		partitions := sim.random.Perm(sim.partitionCount)[:sim.random.IntN(sim.partitionCount+1)]
		slices.Sort(partitions)
		n.submit(eventloop.NewRebalanceCommand(partitions))
	}
}

// advanceUntil polls done at growing intervals for up to limit. In a cluster, simulating every
// heartbeat of a long interval is expensive, so it advances the nodes' clocks instead.
func (sim *simulator) advanceUntil(limit time.Duration, done func() bool) bool {
	const maxSimulatedWait = 3 * time.Second
	for duration, waited := 100*ms, time.Duration(0); sim.violation == nil && waited < limit; duration += duration / 2 {
		if done() {
			return true
		}
		waited += duration
		if sim.sharedStore != nil && duration > maxSimulatedWait {
			sim.advanceNodeClocks(duration)
			sim.advanceTime(maxSimulatedWait)
		} else {
			sim.advanceTime(duration)
		}
	}
	return false
}

func (sim *simulator) advanceNodeClocks(duration time.Duration) {
	sim.clocksAdvanced = true
	for _, n := range sim.nodes {
		n.clockOffset += duration
		n.scheduleStep()
	}
}

// getUnfinishedKeys returns the rows of inboxes, event backlogs, queues, staged states, tasks and outbox messages.
// A failed run keeps its inbox and backlogs for a rewind.
func (sim *simulator) getUnfinishedKeys() []string {
	keys := sim.listKeys(func(table byte) bool { return strings.IndexByte("mbqlxuwpo", table) >= 0 })
	return slices.DeleteFunc(keys, func(key string) bool {
		if key[0] != 'm' && key[0] != 'b' {
			return false
		}
		r := sim.runs[parseInstanceID(key)]
		return r != nil && r.status == protocol.OrchestrationStatus_FAILED
	})
}

func (sim *simulator) getLiveRunIDs() []string {
	return slices.DeleteFunc(slices.Clone(sim.runIDs), func(id string) bool { return sim.runs[id].status.IsTerminal() })
}

// runRecoveryPhase ends the faults. All work must then finish, with no intervention but retries of parked tasks.
func (sim *simulator) runRecoveryPhase() {
	sim.faultsEnded = true
	sim.tracef("the faults end")
	if sim.sharedStore != nil {
		sim.checkConvergence()
	}
	isIdle := func() bool {
		return sim.activeClientCount == 0 && len(sim.getLiveRunIDs()) == 0 && len(sim.getUnfinishedKeys()) == 0
	}
	sim.advanceUntil(dedupWindow/2, func() bool {
		for _, key := range sim.listKeys(func(table byte) bool { return table == 'p' }) {
			sim.recordProbe(parkedTaskRetried)
			sim.poisonInput = ""
			request := &protocol.GetInstanceRequest{InstanceId: parseInstanceID(key)}
			sim.call(&protocol.Request_RetryParked{RetryParked: request}, ignoreReply)
		}
		return sim.pendingEntryCount == 0 && isIdle() && len(sim.getLeakedLocks()) == 0
	})
	for _, check := range sim.finalChecks {
		check()
	}
	if locks := sim.getLeakedLocks(); len(locks) > 0 {
		sim.reportViolation(locksEnd, "still held: %q", locks)
	}
	if !isIdle() {
		sim.reportViolation(allWorkFinishes, "%d clients wait, %v are live, and the store holds %q",
			sim.activeClientCount, sim.getLiveRunIDs(), sim.getUnfinishedKeys())
	}
	sim.checkFinalEntries()
}

func (sim *simulator) getLeakedLocks() (locks []string) {
	for _, key := range sim.listKeys(func(table byte) bool { return table == 'e' }) {
		value, _, err := sim.reader.Get(key)
		sim.checkNoError(err)
		var e protocol.Entity
		sim.checkNoError(e.UnmarshalVT(value))
		if holder := sim.runs[e.Lock.GetHolder().GetInstance()]; holder != nil && holder.status.IsTerminal() {
			locks = append(locks, parseInstanceID(key)+" by "+holder.id)
		}
	}
	return locks
}

// runPurgePhase purges everything, and waits for the deduplication records to expire.
// A rate limit retains a bounded log of its latest permits, which no purge deletes.
func (sim *simulator) runPurgePhase() {
	sim.advanceTime(time.Second) // duplicate reads must arrive before the entities are purged
	for _, key := range sim.listKeys(func(table byte) bool { return table == 'i' || table == 'e' }) {
		sim.purgeInstance(parseInstanceID(key))
	}
	getRemainingKeys := func() []string {
		return sim.listKeys(func(table byte) bool {
			return table != storage.CounterKey[0] && table != statemachine.MigrationKey[0] && table != 'k' && table != 'j'
		})
	}
	sim.advanceUntil(time.Hour, func() bool { return sim.activeClientCount == 0 })
	if sim.sharedStore != nil {
		sim.advanceNodeClocks(dedupWindow + time.Hour)
	}
	if !sim.advanceUntil(4*dedupWindow, func() bool { return len(getRemainingKeys()) == 0 }) {
		sim.reportViolation(leavesNoRows, "%q", getRemainingKeys())
	}
	if permits := sim.listKeys(func(table byte) bool { return table == 'j' }); len(permits) > int(rateLimit.Count) {
		sim.reportViolation(leavesNoRows, "the rate limit keeps %d permits", len(permits))
	}
}
