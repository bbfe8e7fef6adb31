package records

import "github.com/perdure-dev/perdure/internal/protocol"

// The statuses that a stored run can have. Callers must not change these slices.
var (
	TerminalStatuses = []protocol.OrchestrationStatus{
		protocol.OrchestrationStatus_COMPLETED,
		protocol.OrchestrationStatus_FAILED,
		protocol.OrchestrationStatus_TERMINATED,
		protocol.OrchestrationStatus_CANCELED,
	}
	AllStatuses = append([]protocol.OrchestrationStatus{
		protocol.OrchestrationStatus_PENDING,
		protocol.OrchestrationStatus_RUNNING,
		protocol.OrchestrationStatus_SUSPENDED,
	}, TerminalStatuses...)
)
