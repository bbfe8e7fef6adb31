package query

import (
	"cmp"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// maxListedSteps bounds the open calls and timers in a report. The rest are only counted.
const maxListedSteps = 100

// WaitReport is what a run or an entity waits for. Whether a worker serves the work is
// not in the store: Queues gives, for each wait that needs a worker, the queue to ask about.
type WaitReport struct {
	Waits  *protocol.Waits
	Queues map[*protocol.Wait]kv.Queue
}

func (r WaitReport) addWait(wait *protocol.Wait) { r.Waits.Waits = append(r.Waits.Waits, wait) }

func (r WaitReport) addTaskWait(wait *protocol.Wait, q kv.Queue) {
	r.addWait(wait)
	r.Queues[wait] = q
}

// GetWaits derives what a run waits for from its record and its history, or what an entity's queue waits for.
func (v View) GetWaits(ref kv.Ref) (WaitReport, error) {
	report := WaitReport{Waits: new(protocol.Waits), Queues: map[*protocol.Wait]kv.Queue{}}
	if protocol.IsEntityID(ref.ID) {
		return report, v.addOperationWait(report, ref)
	}
	run := records.ReadRun(v.db, ref)
	if run == nil {
		return report, records.NewRunNotFoundError(ref)
	}
	if !run.Status.IsTerminal() {
		v.addRunWaits(report, run)
	}
	return report, nil
}

func (v View) addRunWaits(report WaitReport, run *records.Run) {
	parkedActivities := map[int32]bool{} // by action id
	isTaskParked := false
	for _, task := range records.ReadParkedTasks(v.db, run.Ref) {
		if task.Kind == protocol.Kind_ORCHESTRATION {
			isTaskParked = true
		} else if task.Execution == run.GetExecutionAddress() {
			parkedActivities[task.Activity.TaskId] = true
		}
	}

	switch {
	case run.Status == protocol.OrchestrationStatus_SUSPENDED:
		report.addWait(&protocol.Wait{Kind: "resume"})
	case run.ChunkCount == 0 && protocol.ToTime(run.ScheduledStart).After(v.now):
		report.addWait(&protocol.Wait{Kind: "start", Until: run.ScheduledStart})
	case run.Task != 0:
		wait := &protocol.Wait{Kind: "turn", Name: run.Name, Version: run.Version, Parked: isTaskParked}
		if run.StalledActivity == nil {
			wait.Stalled = run.Stalled
		}
		report.addTaskWait(wait, run.GetTaskQueue())
	}
	for _, section := range run.Sections {
		if !records.IsFullyGranted(section) {
			v.addEntityWait(report, "lock", run.Ref.Hub, section.Entities[section.GrantedCount])
		}
	}
	for _, name := range run.AwaitedEvents {
		report.addWait(&protocol.Wait{Kind: "event", Name: name})
	}
	steps := v.listOpenSteps(run)
	listedCount := min(len(steps), maxListedSteps)
	report.Waits.Omitted = int32(len(steps) - listedCount)
	for _, confirmation := range steps[:listedCount] {
		v.addStepWait(report, run, confirmation, parkedActivities[confirmation.EventId])
	}
	if len(report.Waits.Waits) == 0 { // other SDKs do not say which event
		report.addWait(&protocol.Wait{Kind: "event"})
	}
}

// listOpenSteps returns the confirmations whose outcome is in neither the history nor the inbox, in order.
func (v View) listOpenSteps(run *records.Run) []*protocol.HistoryEvent {
	inbox := kv.OpenMailbox[protocol.HistoryEvent](kv.InboxTable, run.Ref, &run.Inbox)
	events := append(run.ReadHistory(v.db), inbox.Scan(v.db, kv.Limit{Rows: 4096, Bytes: 1 << 20})...)
	return model.ListPendingRequests(events)
}

func (v View) addStepWait(report WaitReport, run *records.Run, confirmation *protocol.HistoryEvent, isParked bool) {
	switch e := confirmation.Event.(type) {
	case *protocol.HistoryEvent_TaskScheduled:
		q := run.GetActivityQueue(e.TaskScheduled.Name, e.TaskScheduled.Version)
		wait := &protocol.Wait{Kind: "activity", Name: e.TaskScheduled.Name, Version: q.Version, Parked: isParked}
		if stalled := run.StalledActivity; stalled != nil && stalled.Value == confirmation.EventId {
			wait.Stalled = run.Stalled
		}
		report.addTaskWait(wait, q)
	case *protocol.HistoryEvent_TimerCreated:
		report.addWait(
			&protocol.Wait{Kind: "timer", Until: cmp.Or(e.TimerCreated.RestartedFireAt, e.TimerCreated.FireAt)},
		)
	case *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
		report.addWait(&protocol.Wait{Kind: "child", Name: e.SubOrchestrationInstanceCreated.InstanceId})
	case *protocol.HistoryEvent_EntityOperationCalled:
		v.addEntityWait(report, "entity", run.Ref.Hub, e.EntityOperationCalled.TargetInstanceId.GetValue())
	}
}

// addEntityWait adds nothing for an invalid id, whose call fails by itself.
func (v View) addEntityWait(report WaitReport, kind, hub, id string) {
	switch e, err := v.readEntity(hub, id); {
	case err != nil:
	case e.Task != 0:
		report.addTaskWait(newEntityWait(kind, e), e.GetTaskQueue())
	default:
		report.addWait(newEntityWait(kind, e))
	}
}

// addOperationWait adds what the entity's next operation waits for, if it has one.
func (v View) addOperationWait(report WaitReport, ref kv.Ref) error {
	e, err := v.readEntity(ref.Hub, ref.ID)
	switch {
	case err != nil:
	case e.Task != 0:
		wait := newEntityWait("operation", e)
		wait.Name = e.TaskOperation
		if e.RetryAt > v.now.UnixNano() {
			wait.Until = records.ToTimestamp(e.RetryAt)
		}
		report.addTaskWait(wait, e.GetTaskQueue())
	case e.CountQueued() > 0:
		report.addWait(newEntityWait("lock", e))
	}
	return err
}

func newEntityWait(kind string, e *records.Entity) *protocol.Wait {
	return &protocol.Wait{
		Kind:     kind,
		Name:     e.Ref.ID,
		LockedBy: e.Lock.GetHolder().GetInstance(),
		Stalled:  e.Stalled,
		Parked:   e.HasParked,
	}
}
