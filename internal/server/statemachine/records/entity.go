package records

import (
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// Entity is an entity's record. Every id names an entity; one that is not stored has the zero record.
type Entity struct {
	protocol.Entity
	Ref kv.Ref
	// State caches what ReadState has read.
	State protocol.Payload
}

// ReadEntity never returns nil.
func ReadEntity(db *kv.Buffer, ref kv.Ref) *Entity {
	e := &Entity{Ref: ref}
	db.Read(kv.EntityTable.Key(ref), &e.Entity)
	return e
}

// ReadState returns the state that readers see, or nil. A transaction's staged state is not part of it.
func (e *Entity) ReadState(db *kv.Buffer) protocol.Payload {
	if e.HasState && e.State == nil {
		e.State = ReadPayload(db, kv.StateTable.Key(e.Ref))
	}
	return e.State
}

// ReadPayload returns the text under key, or nil.
func ReadPayload(db *kv.Buffer, key string) protocol.Payload {
	if data, found := db.Get(key); found {
		return wrapperspb.String(string(data))
	}
	return nil
}

// CountQueued returns the number of operations and lock requests that have not finished.
func (e *Entity) CountQueued() int {
	return kv.CountMessages(e.Queue) + kv.CountMessages(e.HolderQueue)
}

// GetTaskQueue returns the queue of the entity's task.
func (e *Entity) GetTaskQueue() kv.Queue { return GetOperationQueue(e.Ref, e.TaskOperation) }

// GetOperationQueue returns the queue for a batch that begins with operation, so that only a
// worker with that operation's code gets it. Every worker of the entity serves the operation "".
func GetOperationQueue(entity kv.Ref, operation string) kv.Queue {
	name, _, _ := protocol.SplitEntityID(entity.ID)
	const maxBytes = 2048 // with the hub, below storage.MaxKeyBytes
	if operation = strings.ToLower(operation); len(name)+len(operation) > maxBytes {
		operation = ""
	}
	return kv.Queue{Hub: entity.Hub, Kind: protocol.Kind_ENTITY, Name: name, Version: operation}
}

// Describe returns the entity as clients see it.
func (e *Entity) Describe(db *kv.Buffer, withState bool) *protocol.EntityMetadata {
	metadata := &protocol.EntityMetadata{
		InstanceId:       e.Ref.ID,
		LastModifiedTime: ToTimestamp(e.Modified),
		BacklogQueueSize: int32(e.CountQueued()),
		LockedBy:         protocol.Optional(e.Lock.GetHolder().GetInstance()),
	}
	if withState {
		metadata.SerializedState = e.ReadState(db)
	}
	return metadata
}
