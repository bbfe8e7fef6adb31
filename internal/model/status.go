package model

import (
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Status is the status of a run.
type Status = protocol.OrchestrationStatus

// The statuses that users can select. Callers must not modify the slices.
var (
	// LiveStatuses are those of a run that has not finished.
	LiveStatuses = []Status{
		protocol.OrchestrationStatus_PENDING,
		protocol.OrchestrationStatus_RUNNING,
		protocol.OrchestrationStatus_SUSPENDED,
	}
	// TerminalStatuses are those of a finished run.
	TerminalStatuses = []Status{
		protocol.OrchestrationStatus_COMPLETED,
		protocol.OrchestrationStatus_FAILED,
		protocol.OrchestrationStatus_TERMINATED,
	}
	// AllStatuses are LiveStatuses followed by TerminalStatuses.
	AllStatuses = slices.Concat(LiveStatuses, TerminalStatuses)
)

// GetStatusNames returns the display name of each status, such as "running".
func GetStatusNames(statuses []Status) []string {
	names := make([]string, len(statuses))
	for i, status := range statuses {
		names[i] = status.DisplayName()
	}
	return names
}

// ParseStatus returns the status with this name, in any case. It accepts every status of the Durable
// Task protocol, including those outside AllStatuses, such as "canceled".
func ParseStatus(name string) (Status, error) {
	number, ok := protocol.OrchestrationStatus_value[strings.ToUpper(name)]
	if !ok {
		return 0, newStatusError(name, AllStatuses)
	}
	return Status(number), nil
}

// ParseStatuses applies ParseStatus to each name. It returns nil if names is empty.
func ParseStatuses[S ~string](names []S) ([]Status, error) {
	var statuses []Status
	for _, name := range names {
		status, err := ParseStatus(string(name))
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// ParseStatusLists parses comma-separated lists of names, and rejects a status that is not in allowed.
func ParseStatusLists(lists []string, allowed []Status) ([]Status, error) {
	var statuses []Status
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			status, err := ParseStatus(strings.TrimSpace(name))
			if err != nil || !slices.Contains(allowed, status) {
				return nil, newStatusError(name, allowed)
			}
			statuses = append(statuses, status)
		}
	}
	return statuses, nil
}

func newStatusError(name string, allowed []Status) error {
	names := strings.Join(GetStatusNames(allowed), ", ")
	return protocol.Errorf(protocol.CodeInvalidArgument, "the status %.40q is not one of %s", name, names)
}
