package statemachine

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

func init() {
	handlers.Register(handleRecheck)
}

func handleRecheck(c command, _ *protocol.Request_Recheck) (protocol.ReplyBody, error) {
	c.requestRecheck(c.target)
	return nil, nil
}

// The .NET SDK enables entities only if the reorder window is present and zero.
var entityParameters = &protocol.OrchestratorEntityParameters{EntityMessageReorderWindow: durationpb.New(0)}

// stickyWorker identifies the worker that caches a run's execution, and the token of the last orchestration task
// that it executed. It is set only when that task is accepted and is never stored, so any uncertainty results in a
// full replay.
type stickyWorker struct {
	id               uint64
	token            string
	awaitsSingleStep bool
}

// scheduleOrchestrationTask maintains the invariant that a run which can make progress has exactly one task.
func (m *Machine) scheduleOrchestrationTask(run *runState) {
	if run.Task != 0 || run.Status.IsTerminal() || run.Status == protocol.OrchestrationStatus_SUSPENDED {
		return
	}
	m.moveToBacklogs(run)
	if run.inbox.Len() > 0 || run.needsRefill() || run.isRewound() || run.needsRecheck {
		m.createOrchestrationTask(run)
	}
}

// requestRecheck ensures that the run gets an orchestration task that has not started yet.
func (m *Machine) requestRecheck(ref Ref) {
	if run := m.getRun(ref); run != nil {
		run.needsRecheck = true
		m.cache.markDirty(run)
		m.scheduleOrchestrationTask(run)
	}
}

func (m *Machine) createOrchestrationTask(run *runState) {
	task := m.newTask(run.GetTaskQueue(), run.Ref.ID)
	run.Task = task.Seq
	if run.ChunkCount == 0 && m.isFuture(run.ScheduledStart) {
		m.enqueueTaskAt(run.ScheduledStart.AsTime(), task)
	} else {
		m.enqueueTask(task)
	}
}

// cancelOrchestrationTask deletes the task of run. A later result for that task is ignored.
func (m *Machine) cancelOrchestrationTask(run *runState) {
	if run.Task != 0 {
		m.db.Delete(run.GetTaskQueue().Key(run.Task))
		if run.HasParked {
			m.db.Delete(kv.ParkedTable.NumberedKey(run.Ref, run.Task))
		}
		run.Task = 0
	}
}

// findOrchestrationTaskOwner returns the run of task, or nil if the task was canceled.
func (m *Machine) findOrchestrationTaskOwner(task *protocol.Task) *runState {
	if run := m.getRun(Ref{Hub: task.Hub, ID: task.Target}); run != nil && run.Task == task.Seq {
		return run
	}
	return nil
}

// GetStickyWorker returns the id of the sticky worker of the task's run, or zero.
func (m *Machine) GetStickyWorker(task *protocol.Task) uint64 {
	var run *runState
	switch task.Kind {
	case protocol.Kind_ORCHESTRATION:
		run = m.findOrchestrationTaskOwner(task)
	case protocol.Kind_ACTIVITY:
		run = m.findSpeculatingRun(task)
	case protocol.Kind_ENTITY:
	}
	if run == nil {
		return 0
	}
	return run.sticky.id
}

// ClearStickyWorker makes the next orchestration task of the task's run carry the full history.
func (m *Machine) ClearStickyWorker(task *protocol.Task) {
	if run := m.findOrchestrationTaskOwner(task); run != nil {
		run.sticky = stickyWorker{}
	}
}

func (m *Machine) buildOrchestrationItem(a *Assignment) *protocol.WorkItem {
	run := m.findOrchestrationTaskOwner(a.Task)
	if run == nil {
		return nil
	}
	a.events = append(make([]*protocol.HistoryEvent, 0, 2), m.newTaskStartedEvent(run, a.Assignee.Sticky))
	m.collectTaskEvents(run, a)
	run.needsRecheck = false

	request := &protocol.OrchestratorRequest{
		InstanceId:                run.Ref.ID,
		ExecutionId:               protocol.Optional(run.Execution),
		NewEvents:                 slices.Clip(a.events),
		OrchestrationTraceContext: run.Trace,
		SupportsExtensions:        true,
		Rewound:                   run.isRewound(),
	}
	if !a.Assignee.Sticky {
		request.EntityParameters = entityParameters
	}
	if run.sticky.id == a.Assignee.ID {
		request.PreviousTaskToken = run.sticky.token
	} else if run.ChunkCount > 0 || !a.Assignee.Sticky {
		request.History = run.ReadHistoryChunks(m.db)
	}
	return &protocol.WorkItem{Request: &protocol.WorkItem_OrchestratorRequest{OrchestratorRequest: request}}
}

// newTaskStartedEvent sets the clock of the orchestration code. The clock is monotonic and differs between
// executions, because SDKs derive ids from it: JavaScript from its milliseconds, Go from its nanoseconds.
func (m *Machine) newTaskStartedEvent(run *runState, isSticky bool) *protocol.HistoryEvent {
	earliest := time.Unix(0, run.Clock)
	switch {
	case run.ChunkCount > 0:
	case isSticky:
		earliest = earliest.Add(time.Microsecond)
	default:
		earliest = earliest.Add(time.Millisecond)
	}
	event := m.newEvent(orchestratorStarted)
	if earliest.After(m.now) {
		event.Timestamp = timestamppb.New(earliest)
	}
	return event
}

var orchestratorStarted = &protocol.HistoryEvent_OrchestratorStarted{
	OrchestratorStarted: &protocol.OrchestratorStartedEvent{},
}

// consumeTaskEvents removes the delivered events from the inbox. It returns nil if the task was canceled.
func (m *Machine) consumeTaskEvents(a *Assignment) *runState {
	run := m.findOrchestrationTaskOwner(a.Task)
	if run == nil {
		return nil
	}
	m.cancelOrchestrationTask(run)
	m.dropFromInbox(run, a.consumedCount)
	m.consumeRefills(run, a)
	m.beginRecordingTask(run, a)
	return run
}

func (m *Machine) beginRecordingTask(run *runState, a *Assignment) {
	run.Clock = a.events[0].Timestamp.AsTime().UnixNano()
	run.Stalled, run.StalledActivity = "", nil
	run.ResumedAfterRewind = run.FirstExecution != ""
	m.incrementCounter(run.Ref.Hub, OrchestrationTasks, 1)
	if run.Status == protocol.OrchestrationStatus_PENDING {
		run.Status = protocol.OrchestrationStatus_RUNNING
		m.publishStatusChange(run)
	}
}

// CompleteOrchestrationTask records an orchestration task and applies its actions.
func (m *Machine) CompleteOrchestrationTask(a *Assignment, r *protocol.OrchestratorResponse) {
	if run := m.consumeTaskEvents(a); run != nil {
		m.recordOrchestrationTask(run, a, r)
	}
}

func (m *Machine) recordOrchestrationTask(run *runState, a *Assignment, r *protocol.OrchestratorResponse) {
	if len(r.RejectedClaims) > 0 {
		a.events[0] = withRejectedClaims(a.events[0], r.RejectedClaims)
	}
	completeAction := findCompleteAction(r.Actions)
	if err := m.validateResponse(run, a, r, completeAction); err != nil {
		m.failRun(run, a.events, err)
		return
	}
	run.CustomStatus = protocol.Optional(r.CustomStatus.GetValue())
	run.AwaitedEvents = r.AwaitedEvents
	run.SaturatedEvents = r.SaturatedEvents[:min(len(r.SaturatedEvents), maxBacklogs)]
	if r.OrchestrationTraceContext != nil {
		run.Trace = r.OrchestrationTraceContext
	}

	if completeAction.GetOrchestrationStatus() == protocol.OrchestrationStatus_CONTINUED_AS_NEW {
		m.continueAsNew(run, r.Actions, completeAction)
		return
	}
	events := append(make([]*protocol.HistoryEvent, 0, len(a.events)+len(r.Actions)), a.events...)
	completeActionID := int32(noActionID)
	for _, action := range r.Actions {
		if confirmation := m.applyAction(run, action); confirmation != nil {
			events = append(
				events,
				&protocol.HistoryEvent{EventId: action.Id, Timestamp: m.nowTimestamp, Event: confirmation},
			)
		} else if action.GetCompleteOrchestration() == completeAction {
			completeActionID = action.Id
		}
	}
	if completeAction != nil {
		m.finishRun(run, events, completeActionID, &protocol.ExecutionCompletedEvent{
			OrchestrationStatus: completeAction.OrchestrationStatus,
			Result:              completeAction.Result,
			FailureDetails:      protocol.TruncateFailure(completeAction.FailureDetails, m.config.Limits.PayloadBytes),
		})
		if completeAction.RewindPlan != nil && run.Status == protocol.OrchestrationStatus_FAILED {
			m.db.Put(kv.RewindPlanTable.Key(run.Ref), kv.Encode(completeAction.RewindPlan))
		}
		return
	}
	m.publishAwaitedChildren(run, r)
	run.sticky = stickyWorker{} // a previous sticky worker has missed this task
	if a.Assignee.Sticky {
		run.sticky, run.HistoryChunks = stickyWorker{
			id:               a.Assignee.ID,
			token:            a.Token,
			awaitsSingleStep: r.AwaitsSingleStep,
		}, nil
	}
	m.appendHistory(run, events)
	m.scheduleOrchestrationTask(run)
}

// withRejectedClaims copies startedEvent, because an embedded worker references the original.
func withRejectedClaims(startedEvent *protocol.HistoryEvent, claims []int32) *protocol.HistoryEvent {
	started := &protocol.OrchestratorStartedEvent{
		BackloggedEvents: startedEvent.GetOrchestratorStarted().GetBackloggedEvents(),
		RejectedClaims:   claims,
	}
	return &protocol.HistoryEvent{
		EventId:   startedEvent.EventId,
		Timestamp: startedEvent.Timestamp,
		Event:     &protocol.HistoryEvent_OrchestratorStarted{OrchestratorStarted: started},
	}
}

// findCompleteAction returns the action that ends the execution: the first such action, except that a terminate
// takes precedence over a continue-as-new.
func findCompleteAction(actions []*protocol.OrchestratorAction) (completeAction *protocol.CompleteOrchestrationAction) {
	for _, action := range actions {
		next := action.GetCompleteOrchestration()
		takesPrecedence := completeAction.GetOrchestrationStatus() == protocol.OrchestrationStatus_CONTINUED_AS_NEW &&
			next.GetOrchestrationStatus() == protocol.OrchestrationStatus_TERMINATED
		if completeAction == nil || takesPrecedence {
			completeAction = next
		}
	}
	return completeAction
}
