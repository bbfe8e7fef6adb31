package statemachine

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// A restart, or the retry of a child, repeats a run and therefore the starts of its descendants. Such a start may
// replace a descendant of an earlier attempt that has the same id, but no other run.

// maxAncestors bounds the size of a deeply nested run's record.
const maxAncestors = 32

func (run *runState) getLineageID() uint64 { return cmp.Or(run.Lineage.GetId(), run.Serial) }

// copyLineage returns a copy of the run's lineage.
func (run *runState) copyLineage() *protocol.Lineage {
	if run.Lineage == nil {
		return &protocol.Lineage{Id: run.Serial}
	}
	return proto.CloneOf(run.Lineage)
}

// listChildAncestors returns the ancestors of a child that the run starts now.
func (run *runState) listChildAncestors() []*protocol.Lineage {
	return append(slices.Clip(run.Ancestors[max(len(run.Ancestors)+1-maxAncestors, 0):]), run.copyLineage())
}

// isSupersededBy reports whether run descends from an earlier attempt of a run that start descends from.
func (run *runState) isSupersededBy(start *protocol.Start) bool {
	if len(run.Ancestors) == 0 {
		parent := start.StartedEvent.ParentInstance
		return parent.GetRepeatedExecution() != "" && run.isStartedBy(parent.RepeatedExecution)
	}
	return slices.ContainsFunc(start.Ancestors, func(current *protocol.Lineage) bool {
		return current.Attempt > 0 && slices.ContainsFunc(run.Ancestors, func(earlier *protocol.Lineage) bool {
			return earlier.Id == current.Id && earlier.Attempt < current.Attempt &&
				earlier.ExecutionIndex >= current.FirstExecutionIndex
		})
	})
}

// inheritLineage makes run the next attempt of old, which has the same id and is about to be deleted. A restart
// repeats the latest execution of old; a retry repeats its first execution.
func (m *Machine) inheritLineage(run, old *runState, isRestart bool) {
	m.archiveChildren(old, nil)
	run.EarlierChildren, old.EarlierChildren = old.EarlierChildren, nil
	run.RepeatedExecution = cmp.Or(old.RepeatedExecution, old.GetExecutionAddress())
	run.Lineage = old.copyLineage()
	run.Lineage.Attempt++
	if isRestart {
		run.Ancestors = old.Ancestors
	} else {
		run.Lineage.ExecutionIndex = 0
	}
	run.Lineage.FirstExecutionIndex = run.Lineage.ExecutionIndex
}

// inheritEvents moves the inbox and backlogs of old, a failed attempt that is about to be deleted, to run. It
// returns the external events that were delivered to old but not read.
func (m *Machine) inheritEvents(run, old *runState) (unread []*protocol.HistoryEvent) {
	if old.Status != protocol.OrchestrationStatus_FAILED {
		return nil
	}
	plan := new(protocol.RewindPlan)
	if m.db.Read(kv.RewindPlanTable.Key(old.Ref), plan) && len(plan.UnreadEvents) > 0 {
		events := old.ReadHistory(m.db)
		for _, index := range resolvePositions(events, plan.UnreadEvents) {
			unread = append(unread, events[index])
		}
	}
	run.Inbox, run.Backlogs = old.Inbox, old.Backlogs
	run.LastRaised = old.LastRaised
	old.Inbox, old.Backlogs, old.backlogs = nil, nil, nil
	old.inbox = kv.OpenMailbox[protocol.HistoryEvent](kv.InboxTable, old.Ref, &old.Inbox)
	return unread
}

// awaitsNextAttempt reports whether run is a failed child that its parent may retry: the parent has not received
// the failure yet, has a pending back-off timer, or has sent the next start.
func (m *Machine) awaitsNextAttempt(run *runState) bool {
	info := run.Parent
	if run.Status != protocol.OrchestrationStatus_FAILED || info == nil || info.LastAttempt ||
		run.ReadCompletedEvent(m.db).GetFailureDetails().GetIsNonRetriable() {
		return false
	}
	reader := m.getReaderFor(info.OrchestrationInstance.InstanceId)
	parent := reader.getRun(Ref{Hub: run.Ref.Hub, ID: info.OrchestrationInstance.InstanceId})
	if parent == nil || parent.Status.IsTerminal() || !run.isStartedBy(parent.GetExecutionAddress()) {
		return false
	}
	events := parent.ReadHistory(reader.db)
	failedAt := -1
	for index, event := range events {
		if failed := event.GetSubOrchestrationInstanceFailed(); failed != nil &&
			failed.TaskScheduledId == info.TaskScheduledId {
			failedAt = index
		}
	}
	if failedAt < 0 {
		return true
	}
	var backOffTimers []int32
	inSameTask := true
	for _, event := range events[failedAt:] {
		switch e := event.Event.(type) {
		case *protocol.HistoryEvent_OrchestratorStarted:
			inSameTask = false
		case *protocol.HistoryEvent_TimerCreated:
			if inSameTask &&
				(!info.HasRetryPolicy || e.TimerCreated.RetriedStep == info.TaskScheduledId) { // other SDKs do not mark back-off timers
				backOffTimers = append(backOffTimers, event.EventId)
			}
		case *protocol.HistoryEvent_TimerFired:
			backOffTimers = slices.DeleteFunc(backOffTimers, func(id int32) bool { return id == e.TimerFired.TimerId })
		case *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
			if e.SubOrchestrationInstanceCreated.InstanceId == run.Ref.ID {
				return true
			}
		}
	}
	return len(backOffTimers) > 0
}
