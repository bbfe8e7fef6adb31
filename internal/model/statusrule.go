package model

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// StatusRule describes how the engine treats a management action in each status of a run. Its reply does
// not say that a run was unchanged, so a caller that reports this reads the status first. The engine
// rejects the action in a status that is in neither list.
type StatusRule struct {
	// Changed lists the statuses in which the action changes the run.
	Changed []Status
	// Ignored lists the statuses in which the action succeeds and leaves the run unchanged.
	Ignored []Status
}

// The rules of the management actions. RestartRule is for a restart under the same id.
var (
	SuspendRule = StatusRule{
		Changed: []Status{protocol.OrchestrationStatus_PENDING, protocol.OrchestrationStatus_RUNNING},
		Ignored: []Status{protocol.OrchestrationStatus_SUSPENDED},
	}
	ResumeRule    = StatusRule{Changed: SuspendRule.Ignored, Ignored: SuspendRule.Changed}
	TerminateRule = StatusRule{Changed: LiveStatuses, Ignored: TerminalStatuses}
	RewindRule    = StatusRule{Changed: []Status{protocol.OrchestrationStatus_FAILED}}
	RestartRule   = StatusRule{Changed: TerminalStatuses}
	PurgeRule     = StatusRule{Changed: TerminalStatuses}
)

// IsChanged reports whether the action changes a run in status.
func (r StatusRule) IsChanged(status Status) bool {
	return slices.Contains(r.Changed, normalizeStatus(status))
}

// IsIgnored reports whether the action succeeds without changing a run in status.
func (r StatusRule) IsIgnored(status Status) bool {
	return slices.Contains(r.Ignored, normalizeStatus(status))
}

// normalizeStatus maps CANCELED, which only other SDKs' workers report, to the equivalent TERMINATED.
func normalizeStatus(status Status) Status {
	if status == protocol.OrchestrationStatus_CANCELED {
		return protocol.OrchestrationStatus_TERMINATED
	}
	return status
}
