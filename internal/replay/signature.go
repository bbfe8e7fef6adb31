package replay

import (
	"fmt"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// signature identifies an action for replay: the code and the history must agree on it, and on the input.
type signature struct{ kind, name, target string }

// The kinds of signature. The values are the phrases that mismatch errors use.
const (
	activityKind      = "a call of the activity"
	childKind         = "a start of the orchestration"
	timerKind         = "a timer"
	sendEventKind     = "a raise of the event"
	signalKind        = "a signal of the operation"
	entityCallKind    = "a call of the operation"
	lockKind          = "a lock"
	transactionKind   = "a transaction"
	unlockKind        = "an unlock"
	commitKind        = "a commit"
	abortKind         = "an abort"
	receivedEventKind = "the event" // not a step, but it counts as progress for a rewind
)

func (d signature) String() string {
	text := d.kind
	if d.name != "" {
		text += fmt.Sprintf(" %q", d.name)
	}
	if d.target != "" {
		text += " on " + d.target
	}
	return text
}

// getConfirmedSignature returns the signature of the action that event confirms, or false for any other event.
func getConfirmedSignature(event *protocol.HistoryEvent) (signature, bool) {
	switch e := event.Event.(type) {
	case *protocol.HistoryEvent_TaskScheduled:
		return signature{kind: activityKind, name: e.TaskScheduled.Name}, true
	case *protocol.HistoryEvent_SubOrchestrationInstanceCreated:
		return signature{kind: childKind, name: e.SubOrchestrationInstanceCreated.Name}, true
	case *protocol.HistoryEvent_TimerCreated:
		return signature{kind: timerKind}, true
	case *protocol.HistoryEvent_EventSent:
		return signature{kind: sendEventKind, name: e.EventSent.Name, target: e.EventSent.InstanceId}, true
	case *protocol.HistoryEvent_EntityOperationSignaled:
		return signature{
			signalKind,
			e.EntityOperationSignaled.Operation,
			e.EntityOperationSignaled.TargetInstanceId.GetValue(),
		}, true
	case *protocol.HistoryEvent_EntityOperationCalled:
		return signature{
			entityCallKind,
			e.EntityOperationCalled.Operation,
			e.EntityOperationCalled.TargetInstanceId.GetValue(),
		}, true
	case *protocol.HistoryEvent_EntityLockRequested:
		return getLockSignature(e.EntityLockRequested), true
	case *protocol.HistoryEvent_EntityUnlockSent:
		return getUnlockSignature(e.EntityUnlockSent), true
	default:
		return signature{}, false
	}
}

func getLockSignature(e *protocol.EntityLockRequestedEvent) signature {
	if e.Atomic {
		return signature{kind: transactionKind, target: strings.Join(e.LockSet, ", ")}
	}
	return signature{kind: lockKind, target: strings.Join(e.LockSet, ", ")}
}

func getUnlockSignature(e *protocol.EntityUnlockSentEvent) signature {
	switch e.Decision {
	case protocol.Decision_COMMIT:
		return signature{kind: commitKind}
	case protocol.Decision_ABORT:
		return signature{kind: abortKind}
	default:
		return signature{kind: unlockKind, target: e.TargetInstanceId.GetValue()}
	}
}
