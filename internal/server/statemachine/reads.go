package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

func init() {
	handlers.Register(handleGetInstance)
	handlers.Register(handleHistory)
	handlers.Register(handleGetEntity)
}

func handleGetInstance(c command, call *protocol.Request_GetInstance) (protocol.ReplyBody, error) {
	return c.describeRun(c.getRun(c.target), call.GetInstance), nil
}

func handleHistory(c command, _ *protocol.Request_History) (protocol.ReplyBody, error) {
	return c.readHistory(c.target), nil
}

func handleGetEntity(c command, call *protocol.Request_GetEntity) (protocol.ReplyBody, error) {
	return c.describeEntity(c.target.Hub, call.GetEntity)
}

// StatusChange identifies a run that left PENDING or reached a terminal status.
type StatusChange struct {
	Ref
	Ended bool
	run   *runState // the id may already belong to its replacement
}

func (m *Machine) publishStatusChange(run *runState) {
	m.effects.StatusChanges = append(
		m.effects.StatusChanges,
		StatusChange{Ref: run.Ref, Ended: run.Status.IsTerminal(), run: run},
	)
}

// Describe builds the reply for a client that was waiting for the status change a.
func (m *Machine) Describe(a StatusChange, r *protocol.GetInstanceRequest) protocol.ReplyBody {
	return m.describeRun(a.run, r)
}

// Await handles a wait for a run to start or, with untilEnd, to finish. If it returns neither a reply nor an
// error, the caller must watch Effects.StatusChanges for the run.
func (m *Machine) Await(hub string, r *protocol.GetInstanceRequest, untilEnd bool) (protocol.ReplyBody, error) {
	ref := Ref{Hub: hub, ID: r.InstanceId}
	run := m.getRun(ref)
	switch {
	case run == nil:
		return nil, records.NewRunNotFoundError(ref)
	case run.Status.IsTerminal(), !untilEnd && run.Status != protocol.OrchestrationStatus_PENDING:
		return m.describeRun(run, r), nil
	default:
		return nil, nil
	}
}

func (m *Machine) describeRun(run *runState, r *protocol.GetInstanceRequest) protocol.ReplyBody {
	response := &protocol.GetInstanceResponse{Exists: run != nil}
	if run != nil {
		response.OrchestrationState = run.Describe(m.db, r.GetInputsAndOutputs, r.GetInputsAndOutputs && !r.OmitInput)
	}
	return &protocol.Reply_Instance{Instance: response}
}

func (m *Machine) readHistory(ref Ref) protocol.ReplyBody {
	history := new(protocol.History)
	if run := m.getRun(ref); run != nil {
		history.Chunks = run.ReadHistoryChunks(m.db)
		if run.Suspension != nil {
			history.Chunks = append(
				history.Chunks,
				kv.Encode(&protocol.HistoryChunk{Events: []*protocol.HistoryEvent{run.Suspension}}),
			)
		}
	}
	return &protocol.Reply_History{History: history}
}

func (m *Machine) describeEntity(hub string, r *protocol.GetEntityRequest) (protocol.ReplyBody, error) {
	id, err := protocol.NormalizeEntityID(r.InstanceId)
	if err != nil {
		return nil, protocol.NewInvalidError(err)
	}
	e := m.getEntity(Ref{Hub: hub, ID: id})
	response := &protocol.GetEntityResponse{Exists: e.HasState}
	if e.HasState {
		response.Entity = e.Describe(m.db, r.IncludeState)
	}
	return &protocol.Reply_Entity{Entity: response}, nil
}
