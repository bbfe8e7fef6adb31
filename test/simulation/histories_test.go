package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// runState is what the commits have shown about one instance id. Only the runs of a runTree use their ids again.
type runState struct {
	id     string
	serial uint64
	status protocol.OrchestrationStatus

	restartCount, rewindCount int
	statusBeforeRepeat        protocol.OrchestrationStatus // the final status that the last restart or rewind replaced
	replacingExecution        string                       // the current execution if the run has replaced another, or ""

	execution      string
	activities     map[int32]string // inputs, by action
	completedSteps map[int32]bool
	lockRequest    *protocol.EntityLockRequestedEvent
	holdsLock      bool
	decision       protocol.Decision
	stagedCalls    []*protocol.EntityOperationCalledEvent
}

func (sim *simulator) getOrCreateRun(id string) *runState {
	if sim.runs[id] == nil {
		sim.runs[id] = &runState{id: id}
		sim.runIDs = append(sim.runIDs, id)
	}
	return sim.runs[id]
}

func (sim *simulator) isInTransaction(e entry) bool {
	r := sim.runs[e.sender]
	return r != nil && r.lockRequest.GetAtomic()
}

func (sim *simulator) observeRun(r *runState, value []byte) {
	var record protocol.Instance
	sim.checkNoError(record.UnmarshalVT(value))
	switch tree := sim.findTree(r.id); {
	case tree != nil:
		sim.observeTreeRun(r, &record, tree)
	case r.serial != 0 && r.serial != record.Serial:
		sim.reportViolation(appliesOnce, "%s was started twice", r.id)
	case r.status.IsTerminal() && r.status != record.Status:
		sim.reportViolation(nothingLost, "%s was %v, and is now %v", r.id, r.status, record.Status)
	case record.Status == protocol.OrchestrationStatus_FAILED:
		sim.reportViolation(allWorkFinishes, "%s has failed", r.id)
	}
	if r.status.IsTerminal() && r.status != record.Status {
		r.statusBeforeRepeat = r.status
	}
	r.serial, r.status = record.Serial, record.Status
}

func (sim *simulator) observeHistoryChunk(r *runState, value []byte) {
	var chunk protocol.HistoryChunk
	sim.checkNoError(chunk.UnmarshalVT(value))
	for _, event := range chunk.Events {
		if sim.trace != nil {
			sim.tracef("    %s: %v", r.id, event)
		}
		sim.observeStep(r, event)
		sim.observeCriticalSection(r, event)
	}
}

func (sim *simulator) observeStep(r *runState, event *protocol.HistoryEvent) {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_ExecutionStarted:
		execution := e.ExecutionStarted.OrchestrationInstance.GetExecutionId().GetValue()
		sim.recordProbeIf(r.execution != "" && sim.findTree(r.id) == nil, continuedAsNew)
		if r.execution == execution {
			sim.reportViolation(appliesOnce, "an execution of %s started twice", r.id)
		}
		r.execution = execution
		r.activities = map[int32]string{}
		r.completedSteps = map[int32]bool{}
	case *protocol.HistoryEvent_TaskScheduled:
		r.activities[event.EventId] = e.TaskScheduled.Input.GetValue()
		sim.storedInputs[e.TaskScheduled.Input.GetValue()] = true
		if e.TaskScheduled.Name == consumeActivity {
			sim.observeEventRead(r.id, e.TaskScheduled.Input.GetValue())
		}
	case *protocol.HistoryEvent_EventRaised:
		sim.recordProbeIf(e.EventRaised.FromBacklog, backlogRefilled)
	case *protocol.HistoryEvent_TaskCompleted:
		sim.markStepCompleted(r, e.TaskCompleted.TaskScheduledId)
		sim.completedActivities[r.activities[e.TaskCompleted.TaskScheduledId]] = true
	case *protocol.HistoryEvent_SubOrchestrationInstanceCompleted:
		sim.markStepCompleted(r, e.SubOrchestrationInstanceCompleted.TaskScheduledId)
	case *protocol.HistoryEvent_TimerFired:
		sim.markStepCompleted(r, e.TimerFired.TimerId)
		if e.TimerFired.FireAt.AsTime().After(sim.latestClock) {
			sim.reportViolation(notEarly, "a timer of %s has fired", r.id)
		}
	case *protocol.HistoryEvent_EntityOperationSignaled:
		signal := e.EntityOperationSignaled
		sim.storedInputs[signal.Input.GetValue()] = true
		sim.expectEntry(signal.TargetInstanceId.GetValue(), signal.Input.GetValue(), protocol.ToTime(signal.ScheduledTime))
	case *protocol.HistoryEvent_EntityOperationCalled:
		sim.storedInputs[e.EntityOperationCalled.Input.GetValue()] = true
		if r.lockRequest.GetAtomic() {
			r.stagedCalls = append(r.stagedCalls, e.EntityOperationCalled)
		} else if !strings.HasPrefix(r.id, deadlockedPrefix) {
			sim.expectCallEntry(e.EntityOperationCalled)
		}
	}
}

func (sim *simulator) expectCallEntry(call *protocol.EntityOperationCalledEvent) {
	sim.expectEntry(call.TargetInstanceId.GetValue(), call.Input.GetValue(), time.Time{})
}

func (sim *simulator) markStepCompleted(r *runState, action int32) {
	if r.completedSteps[action] {
		sim.reportViolation(appliesOnce, "step %d of %s has two results", action, r.id)
	}
	r.completedSteps[action] = true
}

// observeCriticalSection expects the entries of exactly those transactions whose history has a commit.
func (sim *simulator) observeCriticalSection(r *runState, event *protocol.HistoryEvent) {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_EntityLockRequested:
		r.lockRequest = e.EntityLockRequested
	case *protocol.HistoryEvent_EntityLockGranted:
		r.holdsLock = true
	case *protocol.HistoryEvent_EntityUnlockSent:
		r.holdsLock, r.decision = false, e.EntityUnlockSent.Decision
		sim.recordProbeIf(r.decision == protocol.Decision_ABORT, transactionAborted)
		if sim.recordProbeIf(r.decision == protocol.Decision_COMMIT, transactionCommitted) {
			for _, call := range r.stagedCalls {
				sim.expectCallEntry(call)
			}
		}
	case *protocol.HistoryEvent_ExecutionTerminated:
		sim.recordProbeIf(r.holdsLock, holderTerminated)
	case *protocol.HistoryEvent_ExecutionCompleted:
		sim.recordProbeIf(r.holdsLock && r.lockRequest.Atomic, transactionUndecided)
		r.holdsLock = false
	}
}

// checkLockHolders follows a whole commit, in which a lock may pass from one run to another.
func (sim *simulator) checkLockHolders() {
	var held []string
	for _, id := range sim.runIDs {
		r := sim.runs[id]
		if r.holdsLock {
			isHeld := func(entityID string) bool { return slices.Contains(held, entityID) }
			if slices.ContainsFunc(r.lockRequest.LockSet, isHeld) {
				sim.reportViolation(locksExclusive, "%s holds %v, while others hold %v", id, r.lockRequest.LockSet, held)
			}
			held = append(held, r.lockRequest.LockSet...)
		}
		if r.decision == protocol.Decision_COMMIT && r.status == protocol.OrchestrationStatus_COMPLETED {
			for _, call := range r.stagedCalls {
				if !sim.expectedEntries[call.Input.GetValue()].isApplied {
					sim.reportViolation(transactionsAtomic, "%s has completed, but %s does not show",
						id, call.Input.GetValue())
				}
			}
			r.stagedCalls = nil
		}
	}
}
