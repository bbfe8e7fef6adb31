package statemachine

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// The history of a run names its children. When the history is deleted and the run continues (after a
// continue-as-new, a restart or a retry), they move to the run's list of earlier children, so that a recursive
// terminate or purge still reaches them.

// isStartedBy reports whether execution started run. An unrelated run can have the id of a child.
func (run *runState) isStartedBy(execution string) bool {
	return run.Parent.GetOrchestrationInstance().GetExecutionId().GetValue() == execution
}

func (run *runState) isChildOf(parent *protocol.ParentInstanceInfo) bool {
	return parent != nil && run.isStartedBy(parent.OrchestrationInstance.ExecutionId.GetValue())
}

func (run *runState) openEarlierChildren() kv.Mailbox[protocol.Child, *protocol.Child] {
	return kv.OpenMailbox[protocol.Child](kv.ChildTable, run.Ref, &run.EarlierChildren)
}

// listChildren returns the children of all executions. Their runs may have been purged or replaced.
func (m *Machine) listChildren(run *runState) (children []*protocol.Child) {
	if run.EarlierChildren != nil {
		earlier := run.openEarlierChildren()
		children = slices.DeleteFunc(
			earlier.ReadAll(m.db),
			func(child *protocol.Child) bool { return child.Instance == "" },
		)
	}
	return append(children, m.listCurrentChildren(run, nil)...)
}

// listCurrentChildren returns the children in the history and in unrecorded, each once.
func (m *Machine) listCurrentChildren(run *runState, unrecorded []*protocol.HistoryEvent) (children []*protocol.Child) {
	if run.Childless {
		return nil
	}
	seen := map[string]bool{}
	for _, event := range append(run.ReadHistory(m.db), unrecorded...) {
		if child := event.GetSubOrchestrationInstanceCreated(); child != nil && !seen[child.InstanceId] {
			seen[child.InstanceId] = true
			children = append(
				children,
				&protocol.Child{Instance: child.InstanceId, ParentExecution: run.GetExecutionAddress()},
			)
		}
	}
	return children
}

// archiveChildren must precede the deletion of the history.
func (m *Machine) archiveChildren(run *runState, unrecorded []*protocol.HistoryEvent) {
	m.addEarlierChildren(run, m.listCurrentChildren(run, unrecorded))
	run.Childless = true
}

// addEarlierChildren checks two existing entries for each entry that it adds, so that the length of the list stays
// proportional to the number of children that still exist.
func (m *Machine) addEarlierChildren(run *runState, children []*protocol.Child) {
	if len(children) == 0 {
		return
	}
	earlier := run.openEarlierChildren()
	for range min(2*len(children), earlier.Len()) {
		switch child := earlier.Pop(m.db); {
		case child.Instance == "":
		case !m.Owns(child.Instance): // its start may still be in the outbox, so a missing record would prove nothing
			probe := &protocol.ChildProbe{Child: child, Parent: run.Ref.ID, Number: run.EarlierChildren.Tail}
			m.sendMessage(Ref{Hub: run.Ref.Hub, ID: child.Instance}, &protocol.Message_ProbeChild{ProbeChild: probe})
			earlier.Push(m.db, child)
		case m.hasChild(run.Ref.Hub, child):
			earlier.Push(m.db, child)
		}
	}
	for _, child := range children {
		earlier.Push(m.db, child)
	}
	m.cache.markDirty(run)
}

func (m *Machine) hasChild(hub string, child *protocol.Child) bool {
	run := m.getRun(Ref{Hub: hub, ID: child.Instance})
	return run != nil && run.isStartedBy(child.ParentExecution)
}

func (m *Machine) receiveChildProbe(hub string, probe *protocol.ChildProbe) {
	if !m.hasChild(hub, probe.Child) {
		m.sendMessage(Ref{Hub: hub, ID: probe.Parent}, &protocol.Message_ChildAbsent{ChildAbsent: probe})
	}
}

// receiveChildAbsent clears the probed entry, unless its index changed since the probe.
func (m *Machine) receiveChildAbsent(parent Ref, probe *protocol.ChildProbe) {
	key, entry := kv.ChildTable.NumberedKey(parent, probe.Number), new(protocol.Child)
	if m.db.Read(key, entry) && entry.Instance == probe.Child.Instance &&
		entry.ParentExecution == probe.Child.ParentExecution {
		m.db.Put(key, nil)
	}
}

// passChildrenToParent adds the children of a run that is being deleted to its parent, so that its ancestors still
// reach them.
func (m *Machine) passChildrenToParent(run *runState) {
	if run.Parent == nil {
		return
	}
	for _, child := range m.listChildren(run) {
		if !m.Owns(child.Instance) || m.hasChild(run.Ref.Hub, child) {
			child.Created = run.Created
			m.sendMessage(
				Ref{Hub: run.Ref.Hub, ID: run.Parent.OrchestrationInstance.InstanceId},
				&protocol.Message_EarlierChild{EarlierChild: child},
			)
		}
	}
}

// receiveEarlierChild ignores a child of the current execution, which is in the history, and a child that is older
// than the run, which belongs to a previous run with the same id.
func (m *Machine) receiveEarlierChild(ref Ref, child *protocol.Child) {
	run := m.getRun(ref)
	if run != nil && child.ParentExecution != run.GetExecutionAddress() && child.Created >= run.Created {
		m.addEarlierChildren(run, []*protocol.Child{{Instance: child.Instance, ParentExecution: child.ParentExecution}})
	}
}

func (m *Machine) dropEarlierChildren(run *runState) {
	if run.EarlierChildren != nil {
		earlier := run.openEarlierChildren()
		earlier.Drop(m.db, earlier.Len())
	}
}
