package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// command is the context of a command handler.
type command struct {
	*Machine
	// target is the run or entity that the command table routes the request to.
	target  Ref
	request *protocol.Request
	// record is stored if the handler succeeds and the request is deduplicated. A repeat handler gets the record
	// of the first request.
	record *protocol.DeduplicationRecord
}

// Each file registers the handlers of its commands. A handler that returns an error must have changed nothing.
var handlers = protocol.NewHandlers[command](protocol.ExecuteInStateMachine)

// repeatHandlers answer a request that has been applied before. A command without one gets an empty reply.
var repeatHandlers = protocol.NewHandlers[command](protocol.ExecuteInStateMachine)

// Apply runs a request whose row has protocol.ExecuteInStateMachine, once for each request id.
// An error is a protocol.Error, and means that nothing changed.
func (m *Machine) Apply(hub string, r *protocol.Request) (protocol.ReplyBody, error) {
	c := command{
		Machine: m,
		target:  Ref{Hub: hub, ID: r.GetTargetID()},
		request: r,
		record:  new(protocol.DeduplicationRecord),
	}
	requestID := r.DeduplicationID()
	if requestID == "" {
		return handlers.Handle(c, r.Call)
	}
	key := kv.DeduplicationKey(c.target, r.Command().Deduplication, protocol.ToRequestUUID(requestID))
	earlier, stored := m.getDeduplicationRecord(key)
	if earlier != nil {
		if c.record = earlier; repeatHandlers.Has(r.Call) {
			return repeatHandlers.Handle(c, r.Call)
		}
		return nil, nil
	}
	body, err := handlers.Handle(c, r.Call)
	if err == nil {
		m.putDeduplicationRecord(key, c.record, stored)
	}
	return body, err
}

// getTargetRun returns the target, or an error if it does not exist.
func (c command) getTargetRun() (*runState, error) {
	if run := c.getRun(c.target); run != nil {
		return run, nil
	}
	return nil, records.NewRunNotFoundError(c.target)
}

// getTargetEntity returns the target, or an error if its id is invalid.
func (c command) getTargetEntity() (*entityState, error) {
	if _, err := c.config.Limits.NormalizeEntityID(c.target.ID); err != nil {
		return nil, protocol.NewInvalidError(err)
	}
	return c.getEntity(c.target), nil
}

// controlRun checks the reason of a suspend, resume or rewind, and applies it to the target.
func (c command) controlRun(
	r *protocol.RunControlRequest,
	apply func(*runState, *protocol.RunControlRequest) error,
) (protocol.ReplyBody, error) {
	if err := c.config.Limits.CheckPayload("reason", r.Reason); err != nil {
		return nil, protocol.NewInvalidError(err)
	}
	run, err := c.getTargetRun()
	if err != nil {
		return nil, err
	}
	return nil, apply(run, r)
}
