package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
)

func init() {
	handlers.Register(handlePurgeStep)
	repeatHandlers.Register(handleRepeatedPurgeStep)
}

func handlePurgeStep(c command, call *protocol.Request_PurgeStep) (protocol.ReplyBody, error) {
	result, err := c.purgeTarget(c.target.Hub, call.PurgeStep)
	c.record.Deleted = result.GetDeleted()
	return &protocol.Reply_PurgeStep{PurgeStep: result}, err
}

func handleRepeatedPurgeStep(c command, _ *protocol.Request_PurgeStep) (protocol.ReplyBody, error) {
	return &protocol.Reply_PurgeStep{PurgeStep: &protocol.PurgeStepResult{Deleted: c.record.Deleted}}, nil
}

// purgeTarget deletes one finished run or idle entity. A bulk purge is a sequence of these steps, so that it never
// blocks other work.
func (m *Machine) purgeTarget(hub string, r *protocol.PurgeStep) (*protocol.PurgeStepResult, error) {
	result := new(protocol.PurgeStepResult)
	if protocol.IsEntityID(r.InstanceId) && !r.ListChildren &&
		r.ParentExecution == "" { // a rejected child may have the id of an entity
		var err error
		result.Deleted, err = m.putEntity(hub, r.InstanceId, nil)
		return result, err
	}
	run := m.getRun(Ref{Hub: hub, ID: r.InstanceId})
	switch {
	case run == nil, r.ParentExecution != "" && !run.isStartedBy(r.ParentExecution):
		return result, nil
	case r.EndedBy != 0 && (!run.Status.IsTerminal() || run.Updated > r.EndedBy): // replaced since it was selected
		return result, nil
	case !run.Status.IsTerminal() && r.ParentExecution == "":
		return nil, newStatusError(run, "only a finished run can be purged")
	}
	if r.ListChildren {
		for _, child := range m.listChildren(run) {
			result.Children = append(
				result.Children,
				&protocol.PurgeStep{
					InstanceId:      child.Instance,
					ListChildren:    true,
					ParentExecution: child.ParentExecution,
				},
			)
		}
		return result, nil
	}
	if result.Deleted = run.Status.IsTerminal(); result.Deleted {
		m.deleteRun(run)
	}
	return result, nil
}
