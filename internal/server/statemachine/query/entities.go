package query

import (
	"cmp"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// ListEntities returns a page of entities, by id.
func (v View) ListEntities(hub string, q *protocol.EntityQuery) (*protocol.QueryEntitiesResponse, error) {
	position, err := decodeToken(q.GetContinuationToken().GetValue())
	if err != nil {
		return nil, err
	}
	modified := newTimeRange(q.GetLastModifiedFrom(), q.GetLastModifiedTo())
	entities := page[*protocol.EntityMetadata]{maxRows: clampPageSize(q.GetPageSize().GetValue())}
	// decodeEntity returns nil for an entity that does not match.
	decodeEntity := func(ref kv.Ref, data []byte) *records.Entity {
		e := &records.Entity{Ref: ref}
		kv.Must(e.UnmarshalVT(data))
		isTransient := e.Lock != nil || e.CountQueued() > 0 // a record may also exist only for its failed signals
		isListed := e.HasState || (isTransient && q.GetIncludeTransient())
		if !isListed || !modified.contains(e.Modified) {
			return nil
		}
		if q.GetIncludeState() {
			v.db.Prefetch(kv.StateTable.Key(ref))
		}
		return e
	}
	scan := idScan{
		table:    kv.EntityTable,
		hub:      hub,
		idPrefix: normalizeEntityPrefix(q.GetInstanceIdStartsWith().GetValue()),
		position: position,
	}
	token := v.scanByID(scan, decodeEntity, func(e *records.Entity) bool {
		return e == nil || entities.addRow(e.Describe(v.db, q.GetIncludeState()))
	})
	return &protocol.QueryEntitiesResponse{Entities: entities.rows, ContinuationToken: token}, nil
}

// normalizeEntityPrefix adds the leading @ and lowers the name, which the Python SDK does not do itself.
func normalizeEntityPrefix(prefix string) string {
	name, key, hasKey := strings.Cut(strings.TrimPrefix(prefix, "@"), "@")
	if hasKey {
		return protocol.EntityID(name, key)
	}
	return "@" + strings.ToLower(name)
}

// readEntity returns an error for an id that does not have the form @name@key.
func (v View) readEntity(hub, id string) (*records.Entity, error) {
	id, err := protocol.NormalizeEntityID(id)
	if err != nil {
		return nil, protocol.NewInvalidError(err)
	}
	return records.ReadEntity(v.db, kv.Ref{Hub: hub, ID: id}), nil
}

// EntityBacklog is an entity's lock and queued work, whether or not it has a state.
type EntityBacklog struct {
	// LockedBy is the id of the run that holds the lock, and Atomic whether in a transaction.
	LockedBy string
	Atomic   bool
	// Front holds the first of Length messages, in the order in which they will run.
	Front  []QueuedOperation
	Length int
	// Work says what keeps the next batch from running. It is nil if there is none to run.
	Work *protocol.Wait
	// Queue is where that batch waits.
	Queue kv.Queue
}

// QueuedOperation is an operation or, without a name, a request for the lock.
type QueuedOperation struct {
	Operation string
	// Sender is the id of the run that sent it, or empty for a client or an entity.
	Sender string
}

// GetEntityBacklog reads the front of an entity's queues.
func (v View) GetEntityBacklog(hub, id string) (EntityBacklog, error) {
	e, err := v.readEntity(hub, id)
	if err != nil {
		return EntityBacklog{}, err
	}
	backlog := EntityBacklog{
		LockedBy: e.Lock.GetHolder().GetInstance(),
		Atomic:   e.Lock.GetAtomic(),
		Length:   e.CountQueued(),
		Queue:    e.GetTaskQueue(),
	}
	if e.Task != 0 {
		backlog.Work = newEntityWait("entity", e)
	}
	for _, queue := range []kv.Mailbox[protocol.Message, *protocol.Message]{
		kv.OpenMailbox[protocol.Message](kv.HolderQueueTable, e.Ref, &e.HolderQueue),
		kv.OpenMailbox[protocol.Message](kv.QueueTable, e.Ref, &e.Queue),
	} {
		for _, message := range queue.Scan(v.db, kv.Limit{Rows: defaultPageSize - len(backlog.Front), Bytes: 8 * maxPageBytes}) {
			op := message.GetOperation()
			sender := cmp.Or(op.GetSender(), message.GetLock().GetHolder())
			backlog.Front = append(
				backlog.Front,
				QueuedOperation{Operation: op.GetName(), Sender: sender.GetInstance()},
			)
		}
	}
	return backlog, nil
}
