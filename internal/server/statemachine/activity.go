package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

func (m *Machine) scheduleActivity(run *runState, id int32, a *protocol.ScheduleTaskAction) protocol.EventBody {
	task := m.newTask(run.GetActivityQueue(a.Name, a.Version), run.Ref.ID)
	task.Execution, task.RunSerial, task.Timeout, task.Limit = run.GetExecutionAddress(), run.Serial, a.Timeout, a.Limit
	task.Activity = &protocol.ActivityRequest{
		Name:                  a.Name,
		Version:               a.Version,
		Input:                 a.Input,
		OrchestrationInstance: run.getIdentity(),
		TaskId:                id,
		ParentTraceContext:    a.ParentTraceContext,
		Tags:                  a.Tags,
		MatchedVersion:        task.Version,
	}
	m.enqueueTask(task)
	return &protocol.HistoryEvent_TaskScheduled{TaskScheduled: &protocol.TaskScheduledEvent{
		Name: a.Name, Version: a.Version, Input: a.Input, ParentTraceContext: a.ParentTraceContext, Tags: a.Tags,
	}}
}

// isActivityNeeded returns false if the run of task was terminated, replaced or purged. The activities of a
// completed or failed run still execute, as on other Durable Task servers.
func (m *Machine) isActivityNeeded(task *protocol.Task) bool {
	run := m.peekRun(Ref{Hub: task.Hub, ID: task.Target}) // the task may be in the partition of its rate limit
	return run != nil && run.Serial == task.RunSerial && run.Status != protocol.OrchestrationStatus_TERMINATED
}

func (m *Machine) buildActivityItem(a *Assignment) *protocol.WorkItem {
	if !m.isActivityNeeded(a.Task) {
		m.dequeueTask(a.Task)
		return nil
	}
	return &protocol.WorkItem{
		Request:          &protocol.WorkItem_ActivityRequest{ActivityRequest: a.Task.Activity},
		SpeculationOffer: m.offerSpeculation(a),
	}
}

// CompleteActivity sends the result of an activity to the execution that scheduled it.
func (m *Machine) CompleteActivity(a *Assignment, r *protocol.ActivityResponse) {
	task, limits := a.Task, m.config.Limits
	m.dequeueTask(task)

	failure := protocol.TruncateFailure(r.FailureDetails, limits.PayloadBytes)
	if err := limits.CheckPayload("activity result", r.Result); err != nil {
		failure = protocol.NewInvalidFailure(err)
	}
	id, caller := task.Activity.TaskId, &protocol.Address{Instance: task.Target, Execution: task.Execution}
	m.incrementCounter(task.Hub, Activities, 1)
	if failure != nil {
		m.incrementCounter(task.Hub, ActivityFailures, 1)
		m.deliverEvent(
			task.Hub,
			caller,
			&protocol.HistoryEvent_TaskFailed{
				TaskFailed: &protocol.TaskFailedEvent{TaskScheduledId: id, FailureDetails: failure},
			},
		)
		return
	}
	result := &protocol.HistoryEvent_TaskCompleted{
		TaskCompleted: &protocol.TaskCompletedEvent{TaskScheduledId: id, Result: r.Result},
	}
	if !m.acceptSpeculation(a, result, r.SpeculativeResult) {
		m.deliverEvent(task.Hub, caller, result)
	}
}
