package statemachine

import "github.com/perdure-dev/perdure/internal/protocol"

func init() {
	handlers.Register(handleRestart)
	repeatHandlers.Register(handleRepeatedRestart)
}

func handleRestart(c command, call *protocol.Request_Restart) (protocol.ReplyBody, error) {
	run, err := c.getTargetRun()
	if err != nil {
		return nil, err
	}
	ref := c.getRestartedRef(call.Restart)
	if ref == c.target && !run.Status.IsTerminal() {
		return nil, newStatusError(run, "only a finished run can restart under its own id")
	}
	first := run.ReadStartedEvent(c.db)
	startedEvent := &protocol.ExecutionStartedEvent{
		Name:         first.Name,
		Version:      first.Version,
		Input:        first.Input,
		UntypedInput: first.UntypedInput,
		Tags:         first.Tags,
	}
	if err := c.startRun(ref, startMode{repeats: ref == c.target}, startedEvent); err != nil {
		return nil, err
	}
	c.record.RunSerial = c.getRun(ref).getLineageID()
	return &protocol.Reply_Restarted{Restarted: &protocol.RestartInstanceResponse{InstanceId: ref.ID}}, nil
}

func handleRepeatedRestart(c command, call *protocol.Request_Restart) (protocol.ReplyBody, error) {
	ref := c.getRestartedRef(call.Restart)
	reply := &protocol.Reply_Restarted{Restarted: &protocol.RestartInstanceResponse{InstanceId: ref.ID}}
	return reply, c.checkStartedRunExists(ref)
}

// getRestartedRef returns the run that a restart starts. A new id is derived from the request id, so that a
// duplicate request gets the same id. It is in the target's partition, so that one commit starts the run.
func (c command) getRestartedRef(r *protocol.RestartInstanceRequest) Ref {
	if !r.RestartWithNewInstanceId {
		return c.target
	}
	id := c.newUUID().String()
	if c.request.RequestId != "" {
		id = protocol.ToRequestUUID(c.request.RequestId).String()
	}
	for count := c.assignment.Partitions; count > 0 && GetPartition(id, count) != GetPartition(c.target.ID, count); {
		id = protocol.ToRequestUUID("after " + id).String()
	}
	return Ref{Hub: c.target.Hub, ID: id}
}
