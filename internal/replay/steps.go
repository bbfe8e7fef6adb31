package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// pendingSteps holds the actions that the code has taken and that the history has not confirmed.
type pendingSteps struct {
	lastID int32 // the id of the newest action
	// unconfirmed is ordered by id. A rewind leaves old steps unconfirmed, so it can contain zero entries.
	unconfirmed []pendingStep
	// strict requires inputs and the due times of timers to be identical.
	strict bool
}

type pendingStep struct {
	action    *protocol.OrchestratorAction // nil once confirmed
	signature signature
	call      *Call // nil for a step without an input
}

func (s *pendingSteps) getNextID() int32 { return s.lastID + 1 }

func (s *pendingSteps) addStep(body protocol.ActionBody, actionSignature signature, call *Call) int32 {
	s.lastID++
	s.unconfirmed = append(s.unconfirmed, pendingStep{
		action:    &protocol.OrchestratorAction{Id: s.lastID, Action: body},
		signature: actionSignature,
		call:      call,
	})
	return s.lastID
}

// takeUnconfirmed returns the unconfirmed actions, and then treats them as confirmed. That is safe because a
// cached execution is resumed only if the engine has accepted its last orchestration task.
func (s *pendingSteps) takeUnconfirmed() []*protocol.OrchestratorAction {
	actions := make([]*protocol.OrchestratorAction, 0, len(s.unconfirmed)+1)
	for _, step := range s.unconfirmed {
		if step.action != nil {
			actions = append(actions, step.action)
		}
	}
	clear(s.unconfirmed)
	s.unconfirmed = s.unconfirmed[:0]
	return actions
}

// confirmStep matches event with the pending step that has its id. returned means that the code has returned.
func (s *pendingSteps) confirmStep(event *protocol.HistoryEvent, recorded signature, returned bool) error {
	id := event.EventId
	i := len(s.unconfirmed) - 1 - int(s.lastID-id)
	if i < 0 || i >= len(s.unconfirmed) || s.unconfirmed[i].action == nil {
		if returned {
			return newStepMismatch(id, recorded, "has returned")
		}
		return newStepMismatch(id, recorded, "is waiting for something else")
	}
	if step := s.unconfirmed[i]; !step.matches(recorded) {
		return newStepMismatch(id, recorded, "makes "+step.signature.String())
	}
	if err := s.compareInput(s.unconfirmed[i], event); err != nil {
		return err
	}
	s.unconfirmed[i] = pendingStep{}
	for len(s.unconfirmed) > 0 && s.unconfirmed[0].action == nil {
		s.unconfirmed = s.unconfirmed[1:]
	}
	return nil
}

func (s pendingStep) matches(recorded signature) bool {
	sameName := func(name string) bool { return strings.EqualFold(name, recorded.name) }
	return s.signature.kind == recorded.kind && s.signature.target == recorded.target &&
		(sameName(s.signature.name) || (s.call != nil && slices.ContainsFunc(s.call.Aliases, sameName)))
}

// compareInput prevents a call from receiving the result of a call with another input, as it would if the code
// made its calls in map iteration order.
func (s *pendingSteps) compareInput(step pendingStep, event *protocol.HistoryEvent) error {
	id := step.action.Id
	if step.call != nil && step.call.CompareInput == nil {
		return nil
	}
	if child := step.action.GetCreateSubOrchestration(); child != nil {
		if recordedID := event.GetSubOrchestrationInstanceCreated().InstanceId; recordedID != child.InstanceId {
			return newMismatch(
				id, fmt.Sprintf("%s has the id %q in the history, but %q in the code",
					step.signature, recordedID, child.InstanceId),
			)
		}
	}
	if s.strict {
		return compareExactly(id, step.signature, event, step.action)
	}
	if recorded, replayed := getInputs(event, step.action); recorded != replayed {
		if err := step.call.CompareInput(recorded, replayed); err != nil {
			return newPayloadMismatch(
				fmt.Sprintf("step %d: %s has another input than in the history", id, step.signature), err,
			)
		}
	}
	return nil
}

func getInputs(event *protocol.HistoryEvent, action *protocol.OrchestratorAction) (recorded, replayed string) {
	message := action.GetSendEntityMessage()
	recorded = cmp.Or(
		event.GetTaskScheduled().GetInput(),
		event.GetSubOrchestrationInstanceCreated().GetInput(),
		event.GetEventSent().GetInput(),
		event.GetEntityOperationSignaled().GetInput(),
		event.GetEntityOperationCalled().GetInput(),
	).GetValue()
	replayed = cmp.Or(
		action.GetScheduleTask().GetInput(),
		action.GetCreateSubOrchestration().GetInput(),
		action.GetSendEvent().GetData(),
		message.GetEntityOperationSignaled().GetInput(),
		message.GetEntityOperationCalled().GetInput(),
	).GetValue()
	return recorded, replayed
}

// checkAllConfirmed returns a mismatch if a step is unconfirmed. Call it at the end of the recorded history.
func (s *pendingSteps) checkAllConfirmed() error {
	for _, step := range s.unconfirmed {
		if step.action != nil {
			return newMismatch(step.action.Id, fmt.Sprintf("the code makes %s, which the history lacks", step.signature))
		}
	}
	return nil
}
