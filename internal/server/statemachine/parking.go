package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

func init() {
	handlers.Register(handleRetryParked)
}

func handleRetryParked(c command, call *protocol.Request_RetryParked) (protocol.ReplyBody, error) {
	return nil, c.retryParked(c.target.Hub, call.RetryParked.InstanceId)
}

// Park removes task from its queue until an operator retries it. Only the task's own run or entity is blocked.
func (m *Machine) Park(task *protocol.Task) {
	m.dequeueTask(task)
	ref := Ref{Hub: task.Hub, ID: task.Target}
	if task.PartitionKey = ""; !m.Owns(ref.ID) {
		m.sendMessage(ref, &protocol.Message_Park{Park: task})
		return
	}
	owner, ok := m.findTaskOwner(task)
	if !ok {
		return
	}
	task.ParkedAt = m.now.UnixNano()
	m.db.Put(kv.ParkedTable.NumberedKey(ref, task.Seq), kv.Encode(task))
	m.incrementCounter(task.Hub, ParkedTasks, 1)
	*owner.hasParked = true
	m.cache.markDirty(owner.cacheEntry)
	m.addWarning(ref, "%s %q parked after %d worker crashes", task.Kind.DisplayName(), task.Name, task.CrashCount)
}

// ClearCrashCount resets the crash count of an in-flight task that did not crash its worker.
func (m *Machine) ClearCrashCount(task *protocol.Task) {
	if _, ok := m.findTaskOwner(task); ok {
		task.CrashCount, task.IsolatedCrashCount = 0, 0
		m.db.Put(GetQueue(task).Key(task.Seq), kv.Encode(task))
	}
}

func (m *Machine) takeParked(ref Ref) []*protocol.Task {
	tasks := records.ReadParkedTasks(m.db, ref)
	for _, task := range tasks {
		m.db.Delete(kv.ParkedTable.NumberedKey(ref, task.Seq))
	}
	return tasks
}

func (m *Machine) discardParked(run *runState) {
	if run.HasParked {
		m.takeParked(run.Ref)
		run.HasParked = false
	}
}

func (m *Machine) retryParked(hub, id string) error {
	if normal, err := protocol.NormalizeEntityID(id); err == nil {
		id = normal
	} else if err := protocol.CheckName("id", id); err != nil {
		return protocol.NewInvalidError(err)
	}
	tasks := m.takeParked(Ref{Hub: hub, ID: id})
	if len(tasks) == 0 {
		return protocol.Errorf(protocol.CodeNotFound, "no work is parked for %.300q", id)
	}
	for _, task := range tasks {
		if owner, ok := m.findTaskOwner(task); ok {
			*owner.hasParked = false
			m.cache.markDirty(owner.cacheEntry)
		}
		task.RedeliveryCount, task.CrashCount, task.IsolatedCrashCount, task.ParkedAt = 0, 0, 0, 0
		m.requeueTask(task)
	}
	return nil
}
