package worker

import "testing"

func TestCancelTasksMatchesTokenOrNodePrefix(t *testing.T) {
	var tasks inFlightTasks
	first := tasks.addTask(t.Context(), "a.1")
	second := tasks.addTask(t.Context(), "a.10")
	otherNode := tasks.addTask(t.Context(), "b.1")

	tasks.cancelTasks("a.1")
	if first.Err() == nil || second.Err() != nil {
		t.Errorf("after cancelling a.1: a.1 has %v, a.10 has %v", first.Err(), second.Err())
	}
	tasks.cancelTasks("a.")
	if second.Err() == nil || otherNode.Err() != nil {
		t.Errorf("after cancelling node a: a.10 has %v, b.1 has %v", second.Err(), otherNode.Err())
	}
}
