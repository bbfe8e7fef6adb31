package simulation

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const dedupWindow = 24 * time.Hour

// node is one server process. It replaces the goroutines of eventloop.Runner and cluster.Cluster.
type node struct {
	sim         *simulator
	member      storage.Member // the last claim that succeeded, recorded for the checks independently of lease
	clockOffset time.Duration
	// releasedPartitions holds the partitions that the node has handed over since it last loaded its state.
	releasedPartitions []int

	lease                *cluster.LeaseState
	view                 *cluster.View
	viewWaiters          []func()
	isHeartbeatRequested bool

	loop            *eventloop.Loop
	inbox           []eventloop.Command
	isStepScheduled bool
	timerDue        time.Duration     // zero if none is set
	unsentCommit    *eventloop.Commit // in flight, but not yet at the store
	isCommitting    bool
	lastErr         error

	isDead, isLeaving, isFrozen bool
	deferred                    []func() // the callbacks that became due during a freeze
}

func (sim *simulator) startNode() {
	n := &node{sim: sim, member: storage.Member{Name: fmt.Sprint("node", sim.nextID())}}
	n.lease = cluster.NewLeaseState(n.member, sim.partitionCount)
	n.view = cluster.NewView(sim.partitionCount)
	if sim.injectFault(clockSkew) {
		n.clockOffset = sim.randomDuration(4*time.Second) - 2*time.Second
	}
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], sim.random.Uint64())
	config := eventloop.Config{
		Limits:                protocol.DefaultLimits,
		DedupWindow:           dedupWindow,
		FailedSignalRetention: dedupWindow,
		CacheBytes:            sim.cacheBytes,
		Log:                   slog.New(slog.DiscardHandler),
		Random:                rand.NewChaCha8(seed),
		Clock:                 n.now,
	}
	var err error
	if n.loop, err = eventloop.NewLoop(n, config, n.now()); err != nil {
		n.checkFailureCause(err)
		n.terminate()
		return
	}
	sim.nodes = append(sim.nodes, n)
	for _, worker := range sim.workers {
		worker.connect(n)
	}
	n.scheduleStep()
	if sim.sharedStore != nil {
		n.scheduleRegularHeartbeat()
	}
}

func (n *node) String() string { return n.member.Name }

func (n *node) now() time.Time {
	now := startTime.Add(n.sim.now + n.clockOffset)
	if now.After(n.sim.latestClock) {
		n.sim.latestClock = now
	}
	return now
}

// schedule runs callback after delay. A freeze defers it, and a crash drops it.
func (n *node) schedule(delay time.Duration, callback func()) {
	n.sim.schedule(delay, func() {
		switch {
		case n.isDead:
		case n.isFrozen:
			n.deferred = append(n.deferred, callback)
		default:
			callback()
		}
	})
}

func (n *node) submit(c eventloop.Command) {
	n.inbox = append(n.inbox, c)
	n.scheduleStep()
}

// scheduleStep adds a short delay, so that a step can get several commands.
func (n *node) scheduleStep() {
	if !n.isStepScheduled {
		n.isStepScheduled = true
		n.schedule(n.sim.randomDuration(ms/5), func() {
			n.isStepScheduled = false
			n.step()
		})
	}
}

func (n *node) step() {
	if n.loop.IsSaturated() {
		return
	}
	commands := n.inbox
	n.inbox = nil
	if commit := n.loop.Step(n.now(), commands); commit != nil {
		n.startCommit(commit)
	}
	n.checkLoopError()
	if at, needed := n.loop.GetNextWakeTime(); needed {
		n.setTimer(max(at.Sub(n.now()), time.Microsecond))
	}
}

func (n *node) setTimer(delay time.Duration) {
	at := n.sim.now + delay
	if n.timerDue != 0 && n.timerDue <= at {
		return
	}
	n.timerDue = at
	n.schedule(delay, func() {
		if n.timerDue == at {
			n.timerDue = 0
			n.step()
		}
	})
}

// startCommit lets the event loop step both before and after the store applies the writes.
func (n *node) startCommit(c *eventloop.Commit) {
	sim := n.sim
	delay := sim.randomDuration(sim.commitTime)
	if sim.injectFault(slowCommit) {
		delay = sim.randomDuration(pickRandom(sim.random, 100*ms, 2*time.Second))
		sim.schedule(sim.randomDuration(delay), sim.injectNodeFault) // correlate a node fault with the slow commit
	}
	n.unsentCommit, n.isCommitting = c, true
	n.schedule(delay, func() {
		n.unsentCommit = nil
		err := c.Run()
		n.schedule(sim.randomDuration(ms/5), func() {
			n.isCommitting = false
			n.loop.CompleteCommit(err)
			n.checkLoopError()
			n.step()
		})
	})
}

func (n *node) checkLoopError() {
	if err := n.loop.Err(); err != nil && err != n.lastErr { //nolint:errorlint // each failure is a new value
		n.lastErr = err
		n.checkFailureCause(err)
	}
}

// checkFailureCause accepts only the failures that the simulator injected. A fenced node may also miss a record,
// because other nodes modify its partitions. The event loop flattens the cause to text, so errors.Is cannot match it.
func (n *node) checkFailureCause(err error) {
	n.sim.tracef("%v fails: %v", n, err)
	text := err.Error()
	isExpected := strings.Contains(text, errInjected.Error()) || n.isFenced() ||
		strings.Contains(text, storage.ErrFenced.Error())
	if !isExpected || strings.Contains(text, "internal error") {
		n.sim.reportViolation(noUnexpectedError, "%v: %v", n, err)
	}
}

// terminate ends the process, and starts a new node after a random delay.
func (n *node) terminate() {
	sim := n.sim
	sim.tracef("%v terminates", n)
	n.isDead = true
	sim.nodes = slices.DeleteFunc(sim.nodes, func(other *node) bool { return other == n })
	for _, worker := range sim.workers {
		worker.disconnect(n)
	}
	sim.schedule(sim.randomDuration(500*ms), sim.startNode)
}

func (n *node) crash() {
	sim := n.sim
	n.terminate()
	if c := n.unsentCommit; c != nil && sim.random.IntN(2) == 0 { // the commit was sent before the crash
		if sim.sharedStore == nil {
			_ = c.Run() // the crashed node gets no result
		} else {
			sim.schedule(sim.randomDuration(time.Second), func() { _ = c.Run() })
		}
	}
	if sim.sharedStore != nil && sim.random.IntN(2) == 0 { // otherwise its lease expires
		sim.schedule(sim.randomDuration(100*ms), n.evict)
	}
}

func (n *node) freeze(duration time.Duration) {
	n.sim.tracef("%v freezes for %v", n, duration)
	n.isFrozen = true
	n.sim.schedule(duration, func() {
		n.sim.recordProbeIf(!n.isDead && n.isFenced(), resumedFenced)
		deferred := n.deferred
		n.isFrozen, n.deferred = false, nil
		for _, callback := range deferred {
			if !n.isDead {
				callback()
			}
		}
	})
}

func (n *node) shutDown() {
	n.isLeaving = true
	if n.sim.sharedStore != nil {
		n.submit(eventloop.NewRebalanceCommand(nil))
	}
	n.schedule(n.sim.randomDuration(300*ms), n.finishShutdown)
}

func (n *node) finishShutdown() {
	if n.isCommitting {
		n.schedule(ms, n.finishShutdown)
		return
	}
	n.loop.Finish()
	n.terminate()
	if n.sim.sharedStore != nil {
		n.evict()
	}
}
