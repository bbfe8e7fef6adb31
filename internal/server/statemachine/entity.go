package statemachine

import (
	"cmp"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

func init() {
	handlers.Register(handlePutEntity)
}

func handlePutEntity(c command, call *protocol.Request_PutEntity) (protocol.ReplyBody, error) {
	_, err := c.putEntity(c.target.Hub, c.target.ID, call.PutEntity.SerializedState)
	return nil, err
}

// entityState is an entity in the cache.
type entityState struct {
	cacheMetadata
	records.Entity
	queue, holderQueue, stagedMessages messageQueue
	isStored                           bool
	stagedState                        protocol.Payload // nil until it is read
	// largestResults is in bytes, by operation name, for the workers that do not bound a batch themselves.
	largestResults map[string]int
}

type messageQueue = kv.Mailbox[protocol.Message, *protocol.Message]

// getEntity never returns nil: an id without a record is an empty entity.
func (m *Machine) getEntity(ref Ref) *entityState {
	if entry, ok := m.cache.get(cacheKey{table: kv.EntityTable, Ref: ref}); ok {
		return entry.(*entityState)
	}
	data, _ := m.db.Get(kv.EntityTable.Key(ref))
	return m.decodeEntity(ref, data)
}

func (m *Machine) decodeEntity(ref Ref, data []byte) *entityState {
	e := &entityState{Ref: ref, isStored: len(data) > 0}
	kv.Must(e.UnmarshalVT(data))
	e.queue = kv.OpenMailbox[protocol.Message](kv.QueueTable, ref, &e.Queue)
	e.holderQueue = kv.OpenMailbox[protocol.Message](kv.HolderQueueTable, ref, &e.HolderQueue)
	e.stagedMessages = kv.OpenMailbox[protocol.Message](kv.StagedMessageTable, ref, &e.StagedMessages)
	m.cache.add(cacheKey{table: kv.EntityTable, Ref: ref}, e)
	return e
}

func (e *entityState) estimateBytes() int {
	queueBytes := e.queue.EstimateBytes() + e.holderQueue.EstimateBytes() + e.stagedMessages.EstimateBytes()
	stateBytes := len(e.State.GetValue()) + len(e.stagedState.GetValue())
	return entryOverheadBytes + len(e.Ref.ID) + queueBytes + stateBytes
}

// save deletes the record of an entity that has no state, lock, queued work or failed signal.
func (e *entityState) save(m *Machine) bool {
	wasStored := e.isStored
	e.isStored = e.HasState || e.Lock != nil || e.queue.Len() > 0 || e.FailedSignals != nil
	if e.isStored {
		m.db.Put(kv.EntityTable.Key(e.Ref), kv.Encode(&e.Entity))
	} else if wasStored {
		m.db.Delete(kv.EntityTable.Key(e.Ref))
	}
	return e.isStored
}

// setState deletes the state if state is nil. It writes nothing if the state is unchanged.
func (m *Machine) setState(e *entityState, state protocol.Payload) {
	if isSamePayload(state, e.ReadState(m.db)) {
		return
	}
	if state == nil {
		m.db.Delete(kv.StateTable.Key(e.Ref))
	} else {
		m.db.Put(kv.StateTable.Key(e.Ref), []byte(state.Value))
	}
	e.State, e.HasState, e.Modified = state, state != nil, m.now.UnixNano()
	m.cache.markDirty(e)
}

func isSamePayload(a, b protocol.Payload) bool {
	return (a == nil) == (b == nil) && a.GetValue() == b.GetValue()
}

// putEntity replaces or deletes a state on a client's request. It rejects a busy entity, because the running batch
// or the lock holder depends on the state that it has read. A stalled or parked entity is accepted, since its
// state may be the cause, and its queue resumes immediately.
func (m *Machine) putEntity(hub, id string, state protocol.Payload) (hadState bool, err error) {
	id, err = m.config.Limits.NormalizeEntityID(id)
	if err = cmp.Or(err, m.config.Limits.CheckPayload("entity state", state)); err != nil {
		return false, protocol.NewInvalidError(err)
	}
	e := m.getEntity(Ref{Hub: hub, ID: id})
	if err := m.checkStateIsDecodable(e, state); err != nil {
		return false, protocol.NewInvalidError(err)
	}
	repairs := (e.Stalled != "" || e.HasParked) && !e.HasStagedChange
	if (e.Lock != nil || e.queue.Len() > 0) && !repairs {
		return false, protocol.Errorf(
			protocol.CodeFailedPrecondition,
			"entity %q is locked or has queued work, and must be idle for this",
			id,
		)
	}
	hadState = e.HasState
	m.setState(e, state)
	if repairs && (hadState || state != nil) { // otherwise the caller gets a not-found result
		m.cancelBatch(e)
		e.RetryAt = 0
		m.advanceEntity(e)
	}
	return hadState, nil
}

// getActiveQueue returns the queue that batches are taken from.
func (e *entityState) getActiveQueue() *messageQueue {
	if e.Lock != nil {
		return &e.holderQueue
	}
	return &e.queue
}

// advanceEntity maintains the invariant that an entity has exactly one task if an operation is runnable. It also
// releases and grants locks, which needs no worker.
func (m *Machine) advanceEntity(e *entityState) {
	m.cache.markDirty(e)
	if e.Modified == 0 {
		e.Modified = m.now.UnixNano()
	}
	for e.Task == 0 {
		if e.getActiveQueue().Len() == 0 {
			if !e.Lock.GetReleased() {
				return
			}
			m.endLock(e)
			continue
		}
		next, _ := e.getActiveQueue().At(m.db, 0)
		if next.GetLock() != nil {
			m.grantLock(e, e.queue.Pop(m.db).GetLock())
			continue
		}
		q := records.GetOperationQueue(e.Ref, next.GetOperation().GetName())
		task := m.newTask(q, e.Ref.ID)
		e.Task, e.TaskOperation = task.Seq, q.Version
		if e.RetryAt > m.now.UnixNano() {
			m.enqueueTaskAt(time.Unix(0, e.RetryAt), task)
		} else {
			m.enqueueTask(task)
		}
	}
}
