package statemachine

import (
	"cmp"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// callDeduplication is the kind of the records that also hold the results of clients' calls.
var callDeduplication = (&protocol.Request{Call: new(protocol.Request_CallEntity)}).Command().Deduplication

// CallID identifies a client's call on an entity. It is the same for every retry.
type CallID struct {
	Ref
	Request uuid.UUID
}

// Outcome is the result of a client's call.
type Outcome struct {
	CallID
	Result *protocol.OperationResult
}

func init() {
	handlers.Register(handleSignal)
}

func handleSignal(c command, call *protocol.Request_Signal) (protocol.ReplyBody, error) {
	id, op, err := c.buildClientOperation(c.target.Hub, c.request.RequestId, call.Signal)
	if err != nil {
		return nil, err
	}
	return nil, c.sendOperation(id.Ref, call.Signal.ScheduledTime, op)
}

// Call queues a client's call, unless the request is a duplicate. It returns the result of a duplicate that has
// already executed. Otherwise the result appears later in Effects.Outcomes.
func (m *Machine) Call(hub string, request *protocol.Request) (CallID, *protocol.OperationResult, error) {
	r := request.GetCallEntity()
	id, op, err := m.buildClientOperation(hub, request.RequestId, r)
	if err != nil {
		return id, nil, err
	}
	key := kv.DeduplicationKey(id.Ref, callDeduplication, id.Request)
	record, stored := m.getDeduplicationRecord(key)
	if record != nil {
		return id, record.Outcome, nil
	}
	if err := m.checkHandled(id.Ref, op); err != nil {
		result := protocol.NewFailureResult(protocol.NewInvalidFailure(err))
		return id, result, nil //nolint:nilerr // it is the call's outcome
	}
	m.putDeduplicationRecord(key, new(protocol.DeduplicationRecord), stored)
	op.ExpectsReply, op.DeduplicationExpiresAt = true, m.getDeduplicationExpiry()
	return id, nil, m.sendOperation(id.Ref, r.ScheduledTime, op)
}

func (m *Machine) buildClientOperation(
	hub, requestID string,
	r *protocol.SignalEntityRequest,
) (CallID, *protocol.Operation, error) {
	target, err := m.config.Limits.NormalizeEntityID(r.InstanceId)
	if err = cmp.Or(err, m.config.Limits.CheckOperation(r.Name, r.Input, r.ScheduledTime)); err != nil {
		return CallID{}, nil, protocol.NewInvalidError(err)
	}
	id := CallID{Hub: hub, ID: target}
	if requestID = cmp.Or(r.RequestId, requestID); requestID != "" {
		id.Request = protocol.ToRequestUUID(requestID)
	} else {
		id.Request = m.newUUID()
	}
	return id, &protocol.Operation{
		RequestId:    id.Request.String(),
		Name:         r.Name,
		Input:        r.Input,
		UntypedInput: !r.TypedInput,
		Trace:        r.ParentTraceContext,
	}, nil
}

func (m *Machine) sendOperation(to Ref, at *timestamppb.Timestamp, op *protocol.Operation) error {
	message, err := m.buildOperationMessage(to, op)
	if err == nil {
		m.routeMessageAt(at, message)
	}
	return err
}

func (m *Machine) buildOperationMessage(to Ref, op *protocol.Operation) (*protocol.Message, error) {
	target, err := m.config.Limits.NormalizeEntityID(to.ID)
	return &protocol.Message{Hub: to.Hub, Target: target, Body: &protocol.Message_Operation{Operation: op}}, err
}

func (m *Machine) receiveOperation(ref Ref, op *protocol.Operation) {
	e := m.getEntity(ref)
	if op.ExpectsReply {
		if failure := m.detectDeadlock(e, op.Sender, firstDeadlockCheck); failure != nil {
			m.sendOperationResult(ref, op, protocol.NewFailureResult(failure))
			return
		}
	}
	queue := &e.queue
	if e.isLockedBy(op.Sender) {
		queue = &e.holderQueue
	}
	queue.Push(m.db, &protocol.Message{Body: &protocol.Message_Operation{Operation: op}})
	m.advanceEntity(e)
}

// sendOperationResult sends result to the caller of op, if it has one.
func (m *Machine) sendOperationResult(from Ref, op *protocol.Operation, result *protocol.OperationResult) {
	failure := result.GetFailure()
	switch {
	case !op.ExpectsReply:
	case op.Sender == nil:
		id := CallID{Ref: from, Request: protocol.ToRequestUUID(op.RequestId)}
		if op.DeduplicationExpiresAt > m.now.UnixNano() {
			m.db.Put(
				kv.DeduplicationKey(from, callDeduplication, id.Request),
				kv.Encode(&protocol.DeduplicationRecord{ExpiresAt: op.DeduplicationExpiresAt, Outcome: result}),
			)
		}
		m.effects.Outcomes = append(m.effects.Outcomes, Outcome{CallID: id, Result: result})
	case failure != nil:
		m.deliverEvent(from.Hub, op.Sender, &protocol.HistoryEvent_EntityOperationFailed{
			EntityOperationFailed: &protocol.EntityOperationFailedEvent{
				RequestId:      op.RequestId,
				FailureDetails: failure.FailureDetails,
			},
		})
	default:
		m.deliverEvent(from.Hub, op.Sender, &protocol.HistoryEvent_EntityOperationCompleted{
			EntityOperationCompleted: &protocol.EntityOperationCompletedEvent{
				RequestId: op.RequestId,
				Output:    result.GetSuccess().GetResult(),
			},
		})
	}
}
