package model

import (
	"cmp"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// StepKind is the kind of a step, as users read it.
type StepKind string

// The kinds of steps. Signals, events and changes of the run's status have no duration.
const (
	StepActivity    StepKind = "activity"
	StepChild       StepKind = "child"
	StepTimer       StepKind = "timer"
	StepCall        StepKind = "call"
	StepLock        StepKind = "lock"
	StepTransaction StepKind = "transaction"
	StepSignal      StepKind = "signal"
	StepEvent       StepKind = "event"
	StepRun         StepKind = "run"
)

// StepPhase classifies the state of a step.
type StepPhase uint8

// The phases of a step.
const (
	PhaseInstant   StepPhase = iota // a single event, with no outcome to wait for
	PhasePending                    // no outcome yet
	PhaseCompleted                  // succeeded
	PhaseFailed                     // failed
	PhaseCanceled                   // ended by an abort, or by the end of the run
)

// Step is a request of a run paired with its outcome, or a single event.
type Step struct {
	// RequestNumber, GrantNumber and OutcomeNumber are the 1-based indexes in the history of the events
	// that began the step, granted its lock and ended it. They are zero for no event.
	RequestNumber, GrantNumber, OutcomeNumber int

	Kind StepKind
	// Name is empty for a timer, a lock and a transaction.
	Name string
	// Targets are the ids of the runs or entities that the step addresses.
	Targets []string
	Phase   StepPhase
	// State refines Phase for display, such as "held" or "committed".
	State string
	// End is zero while the step is pending.
	Start, End time.Time
	// Granted is when a lock was acquired. Due is when a timer fires or a delayed signal is delivered.
	Granted, Due  time.Time
	Input, Output protocol.Payload
	Failure       *protocol.TaskFailureDetails
}

// IsPending reports whether the step has no outcome yet.
func (s *Step) IsPending() bool { return s.Phase == PhasePending }

// IsInstant reports whether the step is a single event.
func (s *Step) IsInstant() bool { return s.Phase == PhaseInstant }

// BuildSteps pairs the events of a history into steps, in the order of their first events. It ignores
// an outcome that has no pending request.
func BuildSteps(events []*protocol.HistoryEvent) []*Step {
	builder := stepBuilder{pending: map[StepKey]*Step{}}
	for i, event := range events {
		builder.eventNumber = i + 1
		builder.eventTime = event.Timestamp.AsTime()
		switch key, isRequest := GetStepKey(event); {
		case isRequest:
			builder.addPending(key, describeRequest(event))
		case key != StepKey{}:
			builder.applyOutcome(key, event)
		default:
			builder.applyOtherEvent(event)
		}
	}
	return builder.steps
}

type stepBuilder struct {
	steps   []*Step
	pending map[StepKey]*Step

	// eventNumber and eventTime are those of the event that is being applied.
	eventNumber int
	eventTime   time.Time
}

// describeRequest takes an event for which GetStepKey reports isRequest.
func describeRequest(event *protocol.HistoryEvent) *Step {
	switch body := event.Event.(type) {
	case *protocol.HistoryEvent_TaskScheduled:
		return &Step{Kind: StepActivity, Name: body.TaskScheduled.Name, Input: body.TaskScheduled.Input}
	case *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
		child := body.SubOrchestrationInstanceCreated
		return &Step{Kind: StepChild, Name: child.Name, Input: child.Input, Targets: []string{child.InstanceId}}
	case *protocol.HistoryEvent_TimerCreated:
		return &Step{Kind: StepTimer, Due: body.TimerCreated.FireAt.AsTime()}
	default:
		call := event.GetEntityOperationCalled()
		targets := []string{call.TargetInstanceId.GetValue()}
		return &Step{Kind: StepCall, Name: call.Operation, Input: call.Input, Targets: targets}
	}
}

func (b *stepBuilder) applyOutcome(key StepKey, event *protocol.HistoryEvent) {
	switch failure, isFailure := event.GetFailure(); {
	case isFailure:
		b.endStep(key, PhaseFailed, "failed").Failure = failure
	case key.namespace == timerNamespace:
		b.endStep(key, PhaseCompleted, "fired")
	default:
		b.endStep(key, PhaseCompleted, "done").Output = cmp.Or(
			event.GetTaskCompleted().GetResult(),
			event.GetSubOrchestrationInstanceCompleted().GetResult(),
			event.GetEntityOperationCompleted().GetOutput(),
		)
	}
}

func (b *stepBuilder) applyOtherEvent(event *protocol.HistoryEvent) {
	switch body := event.Event.(type) {
	case *protocol.HistoryEvent_EntityLockRequested:
		request := body.EntityLockRequested
		step := &Step{Kind: StepLock, Targets: request.LockSet}
		if request.Atomic {
			step.Kind = StepTransaction
		}
		b.addPending(newLockKey(request.CriticalSectionId), step)
	case *protocol.HistoryEvent_EntityLockGranted:
		if step := b.pending[newLockKey(body.EntityLockGranted.CriticalSectionId)]; step != nil {
			step.GrantNumber = b.eventNumber
			step.Granted = b.eventTime
			step.State = "held"
		}
	case *protocol.HistoryEvent_EntityUnlockSent:
		b.applyUnlock(body.EntityUnlockSent)
	case *protocol.HistoryEvent_EntityOperationSignaled:
		signal := body.EntityOperationSignaled
		b.addInstant(&Step{
			Kind:    StepSignal,
			Name:    signal.Operation,
			State:   "sent",
			Input:   signal.Input,
			Targets: []string{signal.TargetInstanceId.GetValue()},
			Due:     protocol.ToTime(signal.ScheduledTime),
		})
	case *protocol.HistoryEvent_EventSent:
		sent := body.EventSent
		targets := []string{sent.InstanceId}
		b.addInstant(&Step{Kind: StepEvent, Name: sent.Name, State: "sent", Input: sent.Input, Targets: targets})
	case *protocol.HistoryEvent_EventRaised:
		raised := body.EventRaised
		b.addInstant(&Step{Kind: StepEvent, Name: raised.Name, State: "received", Input: raised.Input})
	case *protocol.HistoryEvent_ExecutionSuspended:
		b.addInstant(&Step{Kind: StepRun, Name: "suspended", Input: body.ExecutionSuspended.Input})
	case *protocol.HistoryEvent_ExecutionResumed:
		b.addInstant(&Step{Kind: StepRun, Name: "resumed", Input: body.ExecutionResumed.Input})
	case *protocol.HistoryEvent_ExecutionStarted:
		b.addInstant(&Step{Kind: StepRun, Name: "started", Input: body.ExecutionStarted.Input})
	case *protocol.HistoryEvent_ExecutionCompleted:
		b.applyCompletion(body.ExecutionCompleted)
	}
}

func (b *stepBuilder) addInstant(step *Step) {
	step.RequestNumber = b.eventNumber
	step.Start = b.eventTime
	step.End = b.eventTime
	b.steps = append(b.steps, step)
}

func (b *stepBuilder) addPending(key StepKey, step *Step) {
	step.RequestNumber = b.eventNumber
	step.Start = b.eventTime
	step.Phase = PhasePending
	step.State = "waiting"
	b.steps = append(b.steps, step)
	b.pending[key] = step
}

// endStep returns the ended step. If key is not pending, it returns a step that is in no list.
func (b *stepBuilder) endStep(key StepKey, phase StepPhase, state string) *Step {
	step := b.pending[key]
	if step == nil {
		return new(Step)
	}
	delete(b.pending, key)
	step.OutcomeNumber = b.eventNumber
	step.End = b.eventTime
	step.Phase = phase
	step.State = state
	return step
}

func (b *stepBuilder) applyUnlock(unlock *protocol.EntityUnlockSentEvent) {
	lockKey := newLockKey(unlock.CriticalSectionId)
	switch unlock.Decision {
	case protocol.Decision_COMMIT:
		b.endStep(lockKey, PhaseCompleted, "committed")
	case protocol.Decision_ABORT:
		b.endStep(lockKey, PhaseCanceled, "aborted")
		for key := range b.pending {
			if key.namespace == entityCallNamespace {
				b.endStep(key, PhaseCanceled, "discarded")
			}
		}
	default:
		b.endStep(lockKey, PhaseCompleted, "released")
	}
}

func (b *stepBuilder) applyCompletion(completion *protocol.ExecutionCompletedEvent) {
	for key, step := range b.pending {
		switch step.Kind {
		case StepTransaction:
			b.endStep(key, PhaseCanceled, "aborted")
		case StepLock:
			b.endStep(key, PhaseCanceled, "released")
		default:
			b.endStep(key, PhaseCanceled, "not awaited")
		}
	}
	b.addInstant(&Step{
		Kind:          StepRun,
		Name:          completion.OrchestrationStatus.DisplayName(),
		OutcomeNumber: b.eventNumber,
		Output:        completion.Result,
		Failure:       completion.FailureDetails,
	})
}
