package eventloop

import (
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

const (
	// The loop accepts no more requests while this many bytes or replies wait for a commit.
	maxUnflushedBytes = 16 << 20
	maxPendingReplies = 1 << 16

	// This is below the number of timers that one step fires, so that timers keep up with the requests that set them.
	requestsBetweenTimerSteps = 256

	reloadInterval = 250 * time.Millisecond
)

// Config holds the settings of a loop. It has no optional fields.
type Config struct {
	Limits                protocol.Limits
	DedupWindow           time.Duration
	FailedSignalRetention time.Duration
	CacheBytes            int
	Log                   *slog.Logger
	// Clock is read only by a Commit. A Step is given its time.
	Clock func() time.Time
	// Random must never repeat a sequence on one store.
	Random io.Reader
}

// Loop is the logic of the event loop, without goroutine or clock, so
// that a simulator can drive it too. Only Err is safe for concurrent use.
type Loop struct {
	config       Config
	leaseManager LeaseManager
	counters     statemachine.HubCounters
	now          time.Time

	// unavailable holds the reason why requests are rejected, and is nil while they are served.
	unavailable  atomic.Pointer[error]
	failureCount atomic.Uint64

	// Both are nil from a failure until the reload.
	machine    *statemachine.Machine
	dispatcher *dispatch.Dispatcher
	reloadAt   time.Time

	lease             Lease
	rebalance         *pendingRebalance
	hasOutboxMessages bool // other nodes may have written outbox messages for this one
	paused            bool // by a drain
	timerPause        int  // in requests; a commit ends it too

	commands []Command // being applied
	waits    waitTable
	// deferredReply is set by a handler whose request stays open.
	deferredReply *wait

	replyBuffer replyBuffer
	commitDelay commitDelay
	inFlight    *Commit
}

// NewLoop acquires a lease, and loads the due timers and ready tasks from its store.
func NewLoop(leaseManager LeaseManager, config Config, now time.Time) (*Loop, error) {
	l := &Loop{
		config:       config,
		leaseManager: leaseManager,
		counters:     statemachine.HubCounters{},
		waits:        newWaitTable(),
		now:          now,
	}
	return l, runGuarded(l.loadState)
}

// runGuarded returns the error of calls, or the store failure that aborted it.
func runGuarded(calls func() error) (err error) {
	if storeErr := kv.Guard(func() { err = calls() }); storeErr != nil {
		return storeErr
	}
	return err
}

// loadState rebuilds all in-memory state from the store.
func (l *Loop) loadState() (err error) {
	config := statemachine.Config{
		Limits:                l.config.Limits,
		DedupWindow:           l.config.DedupWindow,
		FailedSignalRetention: l.config.FailedSignalRetention,
		CacheBytes:            l.config.CacheBytes,
		Counters:              l.counters,
	}
	if _, err := io.ReadFull(l.config.Random, config.Seed[:]); err != nil {
		return err
	}
	if l.lease, err = l.leaseManager.Acquire(); err != nil {
		return err
	}
	l.machine = statemachine.New(l.lease.Store, l.lease.Assignment, config)
	l.dispatcher = dispatch.New(l.machine, config.Limits, l.lease.Incarnation)
	l.timerPause = 0
	l.machine.SetTime(l.now)
	return l.catchUp()
}

// Err returns nil while requests can be served, and otherwise the reason.
func (l *Loop) Err() error {
	if reason := l.unavailable.Load(); reason != nil {
		return *reason
	}
	return nil
}

// IsSaturated reports whether no Step may run before the commit in flight has ended.
// It is how a slow disk becomes back-pressure on clients.
func (l *Loop) IsSaturated() bool {
	if l.inFlight == nil || l.machine == nil {
		return false
	}
	return l.machine.UnflushedBytes() > maxUnflushedBytes || len(l.replyBuffer.replies) > maxPendingReplies
}

// Step applies commands, fires the timers that are due at now, and dispatches tasks.
// If it returns a commit, the caller must run that and then call CompleteCommit.
func (l *Loop) Step(now time.Time, commands []Command) (commit *Commit) {
	l.now, l.commands = now, commands
	defer func() { l.commands = nil }()
	if latest := now.Add(reloadInterval); l.reloadAt.After(latest) { // the clock has jumped backwards
		l.reloadAt = latest
	}
	if l.machine == nil && l.inFlight == nil && !now.Before(l.reloadAt) {
		if err := runGuarded(l.loadState); err != nil {
			l.enterFailedState(err)
		} else {
			l.unavailable.Store(nil)
			l.config.Log.Info("the engine has recovered")
		}
	}
	if l.machine == nil {
		l.rejectAll(l.Err())
		return nil
	}
	err := runGuarded(func() (err error) {
		commit, err = l.runStep()
		return err
	})
	if err != nil {
		l.enterFailedState(err)
	}
	return commit
}

func (l *Loop) runStep() (*Commit, error) {
	l.machine.SetTime(l.now)
	l.dispatcher.SetTime(l.now)
	if l.inFlight == nil {
		l.machine.RecordRelease()
	}
	l.fireTimers()
	l.processEffects()
	l.hasOutboxMessages = l.hasOutboxMessages || slices.ContainsFunc(l.commands, func(c Command) bool { return c.OutboxChanged })
	l.receiveOutboxMessages()
	l.applyCommands()
	if err := l.rebalanceIfReady(); err != nil {
		return nil, err
	}
	if l.isDispatching() {
		l.dispatcher.Dispatch()
		l.processEffects()
	}
	if l.inFlight != nil || l.commitDelay.shouldWait(l.now, l.dispatcher, len(l.replyBuffer.replies)) {
		return nil, nil
	}
	commit := l.beginCommit()
	if commit.usesStore() {
		return commit, nil
	}
	defer l.endCommit()
	return nil, commit.Run()
}

// fireTimers interleaves a backlog of due timers with commits and requests. Firing them
// at full speed would enlarge every commit, and all other work waits for commits.
func (l *Loop) fireTimers() {
	if l.timerPause == 0 {
		l.machine.FireTimers()
		if due, ok := l.machine.NextTimer(); ok && !due.After(l.now) {
			l.timerPause = requestsBetweenTimerSteps
		}
	}
	for _, c := range l.commands {
		for _, r := range c.Requests {
			if l.timerPause > 0 && !r.Command().IsTaskResult { // the timers themselves cause task results
				l.timerPause--
			}
		}
	}
}

func (l *Loop) isDispatching() bool { return !l.paused && l.rebalance == nil }

// enterFailedState discards all in-memory state, since it may be ahead of the store.
// Callers receive CodeUnavailable, and retry under the same request id.
func (l *Loop) enterFailedState(cause error) {
	if l.Err() == nil {
		l.config.Log.Error("store failure: rejecting requests until the store recovers", "cause", cause)
	}
	rejection := protocol.Errorf(protocol.CodeUnavailable, "the engine cannot use its store: %v", cause)
	l.failureCount.Add(1)
	l.unavailable.Store(&rejection)
	l.machine = nil
	l.dispatcher = nil
	l.commitDelay = commitDelay{}
	l.rebalance = nil
	l.reloadAt = l.now.Add(reloadInterval)
	l.rejectAll(rejection)
}

// Finish makes the final commit, and rejects all open waits. No commit may be in flight.
func (l *Loop) Finish() {
	if l.machine != nil {
		if err := runGuarded(l.commitNow); err != nil {
			l.enterFailedState(err)
		}
	}
	l.unavailable.Store(&ErrStopped)
	if l.lease.Assignment.IsShared() {
		l.rejectAll(ErrMoved)
	} else {
		l.rejectAll(ErrStopped)
	}
}

// GetNextWakeTime returns when Step must next run even without commands. There is no ticker,
// so an idle engine uses no CPU and tests can skip time.
func (l *Loop) GetNextWakeTime() (wake time.Time, ok bool) {
	considerTime := func(at time.Time, needed bool) {
		if needed && (!ok || at.Before(wake)) {
			wake, ok = at, true
		}
	}
	if l.machine == nil {
		return l.reloadAt, l.inFlight == nil
	}
	considerTime(l.commitDelay.getDeadline())
	considerTime(l.now, l.hasOutboxMessages)
	if l.timerPause == 0 {
		considerTime(l.machine.NextTimer())
	}
	if l.rebalance != nil {
		considerTime(l.rebalance.deadline, l.inFlight == nil)
	}
	if l.isDispatching() {
		considerTime(l.dispatcher.GetNextWakeTime())
	}
	return wake, ok
}
